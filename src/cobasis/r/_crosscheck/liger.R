# Matrices come and go as lists by batch, with the cells in rows. Positions count from 1.

crosscheck_by_cell <- function(batches) {
    names(batches) <- paste0("batch", seq_along(batches))
    Map(function(x, name) crosscheck_named(Matrix::t(x), "gene", paste0(name, "cell")), batches, names(batches))
}

crosscheck_liger <- function(batches) {
    rliger::createLiger(batches, removeMissing = FALSE, addPrefix = FALSE, verbose = FALSE)
}

# Give the positions of the genes that rliger selects.
crosscheck_genes <- function(counts, arguments) {
    counts <- lapply(crosscheck_by_cell(counts), function(x) x[, Matrix::colSums(x) > 0, drop = FALSE])
    crosscheck_run("rliger", function() {
        object <- rliger::normalize(crosscheck_liger(counts), verbose = FALSE)
        object <- rliger::selectGenes(
            object,
            thresh = arguments$thresh, nGenes = arguments$n_genes, combine = arguments$combine, verbose = FALSE
        )
        list(genes = match(rliger::varFeatures(object), rownames(counts[[1]])))
    })
}

# Preprocess `values` as their `kind` needs, and run iNMF on `genes` from `w` and `v`.
crosscheck_inmf <- function(values, kind, genes, w, v, lambda, n_iter) {
    values <- crosscheck_by_cell(values)
    genes <- rownames(values[[1]])[genes]
    crosscheck_run("rliger", function() {
        if (kind == "counts") values <- lapply(values, rliger::normalize)
        scaled <- lapply(values, function(x) {
            if (kind == "as_is") x[genes, , drop = FALSE] else rliger::scaleNotCenter(x, features = genes)
        })
        # rliger drops empty cells, whose scores are zero.
        kept <- lapply(scaled, function(x) x[, Matrix::colSums(x) > 0, drop = FALSE])
        object <- crosscheck_liger(kept)
        rliger::varFeatures(object) <- genes
        for (name in names(kept)) rliger::scaleData(object, name) <- kept[[name]]
        object <- rliger::runINMF(
            object,
            k = ncol(w), lambda = lambda, nIteration = n_iter, WInit = w, VInit = v, verbose = FALSE
        )
        with_empty <- function(h, x) {
            out <- matrix(0, ncol(x), nrow(h))
            out[match(colnames(h), colnames(x)), ] <- t(h)
            out
        }
        h <- rliger::getMatrix(object, "H", returnList = TRUE)
        v <- rliger::getMatrix(object, "V", returnList = TRUE)
        w <- rliger::getMatrix(object, "W")
        # rliger does not keep the objective.
        objective <- function(x, h, v) {
            gram <- crossprod(w + v) + lambda * crossprod(v)
            sum(x^2) - 2 * sum(h * Matrix::crossprod(w + v, x)) + sum(tcrossprod(h) * gram)
        }
        list(
            h = unname(Map(with_empty, h, scaled)),
            w = w,
            v = unname(v),
            objective = sum(unlist(Map(objective, kept, h, v))),
            squares = sum(vapply(kept, function(x) sum(x^2), 0))
        )
    })
}

# Align `scores` with quantileNorm or centroidAlign. The result has the batches one below another.
crosscheck_align <- function(scores, name, arguments) {
    scores <- crosscheck_by_cell(scores)
    if (!is.null(arguments$reference)) arguments$reference <- names(scores)[arguments$reference]
    crosscheck_run("rliger", function() {
        # rliger aligns only a factorized object, so the scores get counts and loadings that nothing reads.
        object <- crosscheck_liger(lapply(scores, function(h) methods::as(h + 1, "CsparseMatrix")))
        rliger::varFeatures(object) <- rownames(scores[[1]])
        object@W <- crosscheck_named(diag(nrow(scores[[1]])), "gene", "gene")
        for (batch in names(scores)) {
            object@datasets[[batch]]@H <- scores[[batch]]
            object@datasets[[batch]]@V <- object@W
        }
        object <- do.call(getExportedValue("rliger", name), c(list(quote(object)), arguments))
        clusters <- rliger::cellMeta(object)$quantileNorm_cluster
        list(scores = unname(rliger::getMatrix(object, "H.norm")), clusters = as.numeric(as.character(clusters)))
    })
}
