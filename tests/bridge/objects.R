# Objects as R users make them, and a comparison through the accessors.

with_gaps <- function(x) {
    x[stats::runif(length(x)) < sample(c(0, 0.3), 1)] <- NA
    x
}

words <- function(n) {
    sample(c("CD4/CD8", "1", "M\u00fcller", "", "NA", "a b", "\"); stop(\"", "`x`", "\u7d30\u80de"), n, replace = TRUE)
}

columns <- list(
    integer = function(n) with_gaps(sample(-5:5, n, replace = TRUE)),
    double = function(n) with_gaps(sample(c(stats::rnorm(3), NaN, Inf, 1), n, replace = TRUE)),
    logical = function(n) with_gaps(stats::runif(n) < 0.5),
    character = function(n) with_gaps(words(n)),
    factor = function(n) factor(with_gaps(words(n)), sample(unique(c(words(9), "unused")))),
    ordered = function(n) factor(with_gaps(sample(3, n, replace = TRUE)), 3:1, ordered = TRUE),
    date = function(n) with_gaps(as.Date("2020-02-28") + sample(-30000:3000, n)),
    integer_date = function(n) structure(with_gaps(sample(20000, n)), class = "Date"),
    time = function(n) with_gaps(.POSIXct(1.6e9 + 1e7 * stats::runif(n), sample(c("", "UTC", "Asia/Tokyo"), 1))),
    duration = function(n) with_gaps(as.difftime(sample(99, n) / 4, units = sample(c("mins", "weeks"), 1))),
    complex = function(n) complex(real = stats::rnorm(n), imaginary = 1),
    raw = function(n) as.raw(sample(0:255, n)),
    named = function(n) stats::setNames(stats::rnorm(n), paste0("n", seq_len(n))),
    labelled = function(n) structure(stats::rnorm(n), label = "Weight (kg)"),
    list = function(n) lapply(seq_len(n), function(i) list(i, letters[seq_len(i)], NULL)[[sample(3, 1)]]),
    rle = function(n) Rle(factor(words(n))),
    character_list = function(n) CharacterList(lapply(seq_len(n), words)),
    matrix = function(n) matrix(stats::rnorm(2 * n), n, dimnames = list(NULL, c("x", "y"))),
    nested = function(n) DataFrame(u = seq_len(n), v = words(n))
)

random_frame <- function(rows, n = length(rows), kinds = sample(names(columns), sample(0:5, 1))) {
    frame <- make_zero_col_DFrame(n)
    for (kind in kinds) frame[[kind]] <- columns[[kind]](n)
    rownames(frame) <- rows
    frame
}

random_assay <- function(p, n) {
    counts <- matrix(stats::rpois(p * n, 1), p, n)
    sparse <- methods::as(methods::as(Matrix::Matrix(counts + 0, sparse = TRUE), "generalMatrix"), "CsparseMatrix")
    switch(sample(7, 1),
        counts,
        with_gaps(counts),
        with_gaps(log1p(counts)),
        counts > 0,
        sparse,
        sparse > 0,
        methods::as(sparse, "TsparseMatrix")
    )
}

random_value <- function(depth = 2) {
    switch(sample(if (depth > 0) 9 else 7, 1),
        columns[[sample(17, 1)]](sample(1:3, 1)),
        NULL,
        random_assay(2, 3),
        array(1:8, c(2, 2, 2)),
        matrix(stats::rnorm(4), 2, dimnames = list(gene = c("a", "b"), cell = c("u", "v"))),
        table(words(5)),
        data.frame(a = 1:2, b = words(2), row.names = if (stats::runif(1) < 0.5) c("r", "s")),
        replicate(sample(0:3, 1), random_value(depth - 1), simplify = FALSE),
        stats::setNames(replicate(3, random_value(depth - 1), simplify = FALSE), words(3))
    )
}

random_embedding <- function(genes, p, cells, n) {
    scores <- matrix(stats::rnorm(2 * n), n, dimnames = list(cells, c("PC1", "PC2")))
    used <- if (is.null(genes)) seq_len(p) else sample(p, max(1, p - 1))
    rotation <- matrix(stats::rnorm(2 * length(used)), ncol = 2, dimnames = list(genes[used], c("PC1", "PC2")))
    switch(sample(4, 1),
        scores,
        structure(scores, rotation = rotation, percentVar = c(30, 20)),
        reduced.dim.matrix(scores, rotation = rotation, varExplained = c(3, 2)),
        LinearEmbeddingMatrix(scores, rotation, DataFrame(sd = 2:1), list(by = "hand"))
    )
}

random_experiment <- function(n = sample(2:5, 1), cells = if (stats::runif(1) < 0.8) paste0("c", seq_len(n)),
                              alternatives = TRUE) {
    maybe <- function() stats::runif(1) < 0.5
    p <- sample(2:4, 1)
    genes <- if (stats::runif(1) < 0.8) paste0("g", sample(100, p))
    assays <- replicate(sample(3, 1), `dimnames<-`(random_assay(p, n), list(genes, cells)), simplify = FALSE)
    names(assays) <- if (stats::runif(1) < 0.8) sample(c("counts", "logcounts", "X"), length(assays))
    x <- SingleCellExperiment(assays, colData = random_frame(cells, n), rowData = random_frame(genes, p))
    if (maybe()) {
        ranges <- GRanges(sample(c("chr1", "chrX"), p, TRUE), IRanges(sample(1e6, p), width = 500), "+")
        genome(ranges) <- "hg38"
        mcols(ranges) <- rowData(x)
        rowRanges(x) <- stats::setNames(ranges, genes)
    }
    for (name in sample(c("PCA", "UMAP"), sample(0:2, 1))) reducedDim(x, name) <- random_embedding(genes, p, cells, n)
    if (maybe()) colPair(x, "knn") <- SelfHits(c(1, 2), c(2, 1), n, distance = c(0, 2.5))
    if (maybe()) rowPair(x, "edges") <- SelfHits(1, 2, p)
    if (maybe()) metadata(x) <- stats::setNames(replicate(3, random_value(), simplify = FALSE), words(3))
    if (alternatives && maybe()) altExp(x, "ADT") <- random_experiment(n, cells, FALSE)
    if (alternatives && maybe()) mainExpName(x) <- "RNA"
    x
}

random_multi_assay <- function() {
    patients <- paste0("p", 1:6)
    experiments <- list()
    map <- list()
    for (name in c("rna", "mirna", "protein")[seq_len(sample(3, 1))]) {
        primary <- sample(patients, sample(2:6, 1))
        own <- if (stats::runif(1) < 0.5) primary else paste0(primary, "-", name)
        x <- random_experiment(length(own), own, FALSE)
        experiments[[name]] <- switch(sample(3, 1), x, SummarizedExperiment(assays(x), colData = colData(x)), assay(x))
        map[[name]] <- data.frame(primary = primary, colname = own)
    }
    suppressMessages(MultiAssayExperiment(experiments, random_frame(patients), listToMap(map), list(study = "one")))
}

contents <- function(x) {
    if (is(x, "MultiAssayExperiment")) {
        links <- as.data.frame(sampleMap(x))
        links <- sort(paste(links$assay, links$primary, links$colname))
        return(list(lapply(experiments(x), contents), contents(colData(x)), links, metadata(x)))
    }
    if (is(x, "DataFrame")) {
        return(list(rownames(x), nrow(x), if (ncol(x)) as.list(x)))
    }
    if (is(x, "LinearEmbeddingMatrix")) {
        return(list(sampleFactors(x), featureLoadings(x), contents(factorData(x)), metadata(x)))
    }
    if (!is(x, "SummarizedExperiment")) {
        return(x)
    }
    parts <- list(
        class = class(x)[1], dimnames = list(rownames(x), colnames(x)), assays = as.list(assays(x)),
        colData = contents(colData(x)), rowData = contents(rowData(x)), metadata = metadata(x)
    )
    if (is(x, "SingleCellExperiment")) {
        parts <- c(parts, list(
            ranges = if (is(rowRanges(x), "GRanges")) granges(rowRanges(x)),
            reducedDims = lapply(reducedDims(x), contents),
            colPairs = as.list(colPairs(x)), rowPairs = as.list(rowPairs(x)), main = mainExpName(x),
            altExps = lapply(altExps(x), contents)
        ))
    }
    parts[lengths(parts) > 0]
}

assert_identical <- function(actual, expected) {
    validObject(actual)
    if (!identical(contents(actual), contents(expected))) {
        differences <- waldo::compare(contents(actual), contents(expected), x_arg = "actual", y_arg = "expected")
        stop("They differ. ", paste(differences, collapse = "\n"))
    }
}
