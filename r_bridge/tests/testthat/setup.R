if (!nzchar(Sys.getenv("REQUIRE_R"))) {
    skip_if_not(reticulate::py_module_available("cobasis"), "The Python library is not installed.")
}
suppressMessages({
    library(SingleCellExperiment)
    library(MultiAssayExperiment)
})

set.seed(1)
cells <- mockCells()
blocks <- list(RNA = logcounts(cells), ADT = logcounts(altExp(cells)))
bare <- function(x) matrix(x, nrow(x))

# The share of cells whose nearest neighbour has their own label.
agreement <- function(scores, labels) {
    distances <- as.matrix(dist(scores)) + diag(Inf, nrow(scores))
    mean(labels[apply(distances, 1, which.min)] == labels)
}
