#!/usr/bin/env bash
# Install one R with everything that the tests need, on Debian 12. The argument is a folder for conda-forge's part.
set -euo pipefail
folder=$1

for program in apt-get micromamba; do
  if ! command -v "$program" >/dev/null; then
    echo "This recipe needs $program. vignettes/r.md lists what to install by hand instead." >&2
    exit 1
  fi
done
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

# Debian's reticulate is too old for NumPy 2, and is here for its dependencies. So are those of mixOmics.
as_root apt-get update --quiet=2
as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet=2 --no-install-recommends \
  r-base-dev pandoc r-bioc-{singlecellexperiment,multiassayexperiment} \
  r-cran-{reticulate,testthat,knitr,rmarkdown,codetools} \
  r-cran-{rgl,ellipse,corpcor,rspectra,igraph,ggplot2,dplyr,tidyr,reshape2,matrixstats,gridextra,rcolorbrewer} >/dev/null

install() { micromamba create --yes --quiet --no-deps --channel conda-forge --prefix "$folder/$1" "${@:2}"; }
install reticulate 'r-reticulate=1.38.0=r42*'
install mixomics r-mixomics=6.3.2 r-rarpack

# That mixOmics was byte-compiled for a later R.
cat >"$folder/environment.mk" <<END
export R_LIBS := $folder/reticulate/lib/R/library:$folder/mixomics/lib/R/library
export R_DISABLE_BYTECODE := 1
export RGL_USE_NULL := TRUE
END
