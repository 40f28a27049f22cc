# S4 objects, taken apart through their accessors and built again through their constructors.

# Classes that cross as something plainer, and that `.as` restores in this order.
stand_ins <- c(
    "Rle", "POSIXlt", sprintf("Compressed%sList", c("Character", "Integer", "Numeric", "Logical")), "SimpleList",
    "denseMatrix", "nMatrix", "symmetricMatrix", "triangularMatrix", "TsparseMatrix", "RsparseMatrix", "DelayedArray"
)

pack_object <- function(x, along) {
    is <- function(class) methods::is(x, class)
    if (is("MultiAssayExperiment")) {
        return(pack_multi_assay(x))
    }
    if (is("SummarizedExperiment")) {
        return(pack_experiment(x))
    }
    if (is("DataFrame")) {
        rows <- if (is.null(rownames(x)) || length(along)) seq_len(nrow(x)) else rownames(x)
        attrs <- list(names = as.character(names(x)), class = "data.frame", row.names = rows, .as = "DataFrame")
        return(node("list", lapply(as.list(x), pack, along[1]), attrs))
    }
    if (is("LinearEmbeddingMatrix")) {
        return(pack(embedding_as_matrix(x), along))
    }
    was <- Filter(is, stand_ins)
    if (is("DelayedArray")) {
        x <- if (DelayedArray::is_sparse(x) && length(dim(x)) == 2) methods::as(x, "dgCMatrix") else as.array(x)
    }
    if (is("sparseMatrix")) {
        return(pack_sparse(x, along, was))
    }
    if (length(was) == 0) {
        return(foreign(x))
    }
    x <- switch(was[1],
        Rle = S4Vectors::decode(x),
        POSIXlt = as.POSIXct(x),
        denseMatrix = as.matrix(x),
        DelayedArray = x,
        as.list(x)
    )
    attr(x, ".as") <- was[1]
    pack(x, along)
}

build_object <- function(type, parts, attrs) {
    switch(type,
        sparse = build_sparse(parts, attrs),
        experiment = build_experiment(parts),
        multi_assay = build_multi_assay(parts),
        stop("cobasis cannot build a ", type)
    )
}

coerced <- function(x, classes) {
    if (identical(classes, "DataFrame")) {
        return(as_s4_frame(x, if (is.character(attr(x, "row.names"))) attr(x, "row.names")))
    }
    if (identical(classes, "LinearEmbeddingMatrix")) {
        return(matrix_as_embedding(x))
    }
    # The marker of shared names must outlast the coercion.
    named <- if (length(classes)) attr(x, ".named")
    for (class in intersect(stand_ins, classes)) {
        attr(x, ".named") <- NULL
        # Python may have changed the values so that the class no longer suits them.
        x <- tryCatch(if (class == "POSIXlt") as.POSIXlt(x) else methods::as(x, class), error = function(e) x)
        attr(x, ".named") <- named
    }
    x
}

parts <- function(type, ...) {
    packed <- list(...)
    node(type, packed, list(names = names(packed)))
}

pack_each <- function(items, along = NULL) {
    items <- as.list(items)
    node("list", lapply(items, pack, along), list(names = names(items)))
}

pack_sparse <- function(x, along, was) {
    x <- methods::as(methods::as(x, "CsparseMatrix"), "generalMatrix")
    if (methods::is(x, "nMatrix")) {
        x <- methods::as(x, "lMatrix")
    }
    attrs <- without_shared_names(list(dimnames = if (any(lengths(x@Dimnames) > 0)) x@Dimnames), along)
    attrs <- c(attrs, list(names = c("x", "i", "p", "Dim"), .as = if (length(was)) was))
    node("sparse", lapply(list(x@x, x@i, x@p, x@Dim), pack), attrs)
}

build_sparse <- function(parts, attrs) {
    class <- methods::getClass(if (is.logical(parts$x)) "lgCMatrix" else "dgCMatrix", where = asNamespace("Matrix"))
    x <- methods::new(class, x = parts$x, i = parts$i, p = parts$p, Dim = parts$Dim)
    if (!is.null(attrs[["dimnames"]])) {
        dimnames(x) <- attrs[["dimnames"]]
    }
    attr(x, ".named") <- attrs[[".named"]]
    coerced(x, attrs[[".as"]])
}

as_s4_frame <- function(x, rows = NULL) {
    n <- if (isS4(x)) nrow(x) else length(attr(x, "row.names"))
    columns <- lapply(as.list(x), with_shared_names, list(rows))
    names(columns) <- as.character(names(columns))
    frame <- S4Vectors::make_zero_col_DFrame(n)
    # DataFrame() would split up columns that are tables or matrices.
    methods::initialize(frame, listData = columns, rownames = rows)
}

embedding_as_matrix <- function(x) {
    scores <- as.matrix(x)
    dimnames(scores) <- if (any(lengths(dimnames(scores)) > 0)) dimnames(scores)
    loadings <- SingleCellExperiment::featureLoadings(x)
    factors <- SingleCellExperiment::factorData(x)
    attr(scores, "rotation") <- if (nrow(loadings) > 0) as.matrix(loadings)
    attr(scores, "factorData") <- if (ncol(factors) > 0) factors
    attr(scores, "metadata") <- if (length(S4Vectors::metadata(x)) > 0) S4Vectors::metadata(x)
    attr(scores, ".as") <- "LinearEmbeddingMatrix"
    scores
}

matrix_as_embedding <- function(x) {
    attrs <- attributes(x)
    attributes(x) <- attrs[intersect(c("dim", "dimnames"), names(attrs))]
    by_factor <- attrs[intersect(c("varExplained", "percentVar"), names(attrs))]
    factors <- attrs[["factorData"]]
    if (is.null(factors)) {
        factors <- as_s4_frame(structure(by_factor, row.names = seq_len(ncol(x))))
    }
    loadings <- if (is.null(attrs[["rotation"]])) matrix(0, 0, ncol(x)) else attrs[["rotation"]]
    SingleCellExperiment::LinearEmbeddingMatrix(x, loadings, factors, as.list(attrs[["metadata"]]))
}
