library(testthat)
library(cobasis)

test_check("cobasis")
