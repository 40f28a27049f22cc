# Results of R's pls, ade4 and stats on the nutrimouse data. Run it from the repository's root.
read_block <- function(name) as.matrix(read.csv(paste0("data/mixomics/inputs/nutrimouse_", name, ".csv.gz")))
save_matrix <- function(x, name) {
  write.table(signif(x, 12), paste0("data/r_packages/", name, ".txt"), row.names = FALSE, col.names = FALSE)
}
gene <- read_block("gene")
lipid <- read_block("lipid")

for (method in c("simpls", "svdpc")) {
  fit <- pls::mvr(scale(lipid) ~ scale(gene), ncomp = 3, method = method)
  save_matrix(unclass(pls::scores(fit)), paste0(method, "_scores"))
  save_matrix(fitted(fit)[, , 3], paste0(method, "_fitted"))
}

tables <- lapply(list(gene, lipid), function(x) ade4::dudi.pca(x, scannf = FALSE))
fit <- ade4::coinertia(tables[[1]], tables[[2]], scannf = FALSE, nf = 3)
save_matrix(as.matrix(rbind(fit$c1, setNames(fit$l1, names(fit$c1)))), "coinertia_weights")

fit <- cancor(gene[, 1:10], lipid[, 1:8])
save_matrix(rbind(fit$cor[1:3], fit$xcoef[, 1:3], fit$ycoef[, 1:3]), "cancor")
