\name{installCobasis}
\alias{installCobasis}
\title{Set Up Python}
\description{
Installs the Python library into a virtual environment that reticulate finds by itself. Restart R afterwards.
}
\usage{
installCobasis(source, envname = "r-cobasis", ...)
}
\arguments{
\item{source}{A clone of the repository, a wheel, or a URL that pip takes.}
\item{envname}{The name or path of the environment. Select any other than the default with
\code{reticulate::use_virtualenv}.}
\item{...}{Passed to \code{reticulate::virtualenv_create}, such as \code{python}.}
}
\details{
There are two other ways. Set the environment variable \env{RETICULATE_PYTHON} to a Python that has cobasis. Or, with
reticulate 1.41 or later, set \code{options(cobasis.source = "cobasis @ file:///path/to/clone")} before loading this
package, which then declares it with \code{py_require}, so that reticulate makes an environment on first use.
}
\value{The path of the environment's Python, invisibly.}
\examples{
\dontrun{installCobasis("~/cobasis")}
}
