# Export the data sets that the reference results were computed on. Run it from the repository's root.
data(nutrimouse, liver.toxicity, srbct, breast.TCGA, stemcells, package = "mixOmics")

save_table <- function(x, name) {
  x <- as.data.frame(x)
  numeric <- vapply(x, is.numeric, TRUE)
  x[numeric] <- lapply(x[numeric], format, digits = 15, trim = TRUE)
  write.csv(x, gzfile(file.path("data/mixomics/inputs", paste0(name, ".csv.gz"))), row.names = FALSE)
}

for (block in c("gene", "lipid")) save_table(nutrimouse[[block]], paste0("nutrimouse_", block))
for (block in c("gene", "clinic")) save_table(liver.toxicity[[block]], paste0("liver_", block))
save_table(srbct$gene, "srbct_gene")
save_table(list(class = srbct$class), "srbct_obs")
save_table(stemcells$gene, "stemcells_gene")
save_table(stemcells[c("celltype", "study")], "stemcells_obs")
for (part in c("train", "test")) {
  blocks <- breast.TCGA[[paste0("data.", part)]]
  for (block in setdiff(names(blocks), "subtype")) save_table(blocks[[block]], paste0("breast_", part, "_", block))
  save_table(blocks["subtype"], paste0("breast_", part, "_obs"))
}
