mockCells <- function(ncells = 240, ngenes = 100) {
    type <- factor(rep_len(c("B", "NK", "T"), ncells))
    batch <- factor(sort(rep_len(c("one", "two"), ncells)))
    experiment <- function(n, prefix) {
        effect <- function(groups, sd) matrix(stats::rnorm(n * nlevels(groups), sd = sd), n)[, groups]
        counts <- matrix(stats::rpois(n * ncells, exp(1 + effect(type, 0.7) + effect(batch, 0.4))), n)
        dimnames(counts) <- list(paste0(prefix, seq_len(n)), paste0("cell", seq_len(ncells)))
        SingleCellExperiment::SingleCellExperiment(list(counts = counts, logcounts = log1p(counts)))
    }
    x <- experiment(ngenes, "gene")
    x$type <- type
    x$batch <- batch
    logcounts <- SingleCellExperiment::logcounts(x)
    SingleCellExperiment::reducedDim(x, "PCA") <- stats::prcomp(t(logcounts), rank. = 5)$x
    SingleCellExperiment::altExp(x, "ADT") <- experiment(10, "protein")
    SingleCellExperiment::mainExpName(x) <- "RNA"
    x
}
