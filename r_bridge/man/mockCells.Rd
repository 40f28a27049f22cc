\name{mockCells}
\alias{mockCells}
\title{Simulated Cells}
\description{Draws Poisson counts of genes and ten proteins, for three cell types in two batches.}
\usage{
mockCells(ncells = 240, ngenes = 100)
}
\arguments{
\item{ncells, ngenes}{The numbers of cells and genes.}
}
\value{
A SingleCellExperiment with \code{counts} and \code{logcounts}, the columns \code{type} and \code{batch}, a
\code{"PCA"}, and the alternative experiment \code{"ADT"}.
}
\examples{
mockCells()
}
