# Run one job in an R peer, and print its seconds and its best error.
arguments <- commandArgs(trailingOnly = TRUE)
set.seed(1)

if (arguments[1] == "cca") {
  suppressMessages(library(Seurat))
  file <- function(name) file.path(arguments[2], name)
  counts <- as(Matrix::readMM(file("counts.mtx")), "CsparseMatrix")
  dimnames(counts) <- list(paste0("g", seq_len(nrow(counts))), paste0("c", seq_len(ncol(counts))))
  genes <- rownames(counts)[scan(file("genes.txt"), quiet = TRUE)]
  batches <- lapply(split(seq_len(ncol(counts)), scan(file("batch.txt"), quiet = TRUE)), function(cells) {
    ScaleData(NormalizeData(CreateSeuratObject(counts[, cells]), verbose = FALSE), features = genes, verbose = FALSE)
  })
  time <- system.time(fit <- RunCCA(batches[[1]], batches[[2]], features = genes, num.cc = 20, verbose = FALSE))
  write.table(Embeddings(fit, "cca")[colnames(counts), ], file("scores.txt"), row.names = FALSE, col.names = FALSE)
  error <- 0
} else {
  suppressMessages(library(mixOmics))
  n <- dplyr::n # mixOmics 6.3 uses it without importing it
  data(srbct, breast.TCGA)
  train <- breast.TCGA$data.train
  blocks <- train[c("mrna", "mirna", "protein")]
  time <- system.time(fit <- if (arguments[1] == "splsda") {
    tune.splsda(srbct$gene, srbct$class, ncomp = 4, test.keepX = c(1:10, seq(20, 100, 10)), folds = 5, nrepeat = 10,
                dist = "max.dist", measure = "BER", progressBar = FALSE)
  } else {
    tune.block.splsda(blocks, train$subtype, ncomp = 2, test.keepX = lapply(blocks, function(x) c(5, 10, 20)),
                      design = 0.1 * (1 - diag(3)), folds = 5, nrepeat = 1, dist = "centroids.dist", progressBar = FALSE)
  })
  error <- min(fit$error.rate)
}
cat("\n", time[["elapsed"]], error, "\n")
