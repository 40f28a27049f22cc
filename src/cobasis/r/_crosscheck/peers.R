# Run a function that returns a list, and add the package's version and the seconds it took.
# The peers' chatter is dropped, and the seeds that they set do not outlast the call.
crosscheck_run <- function(package, work) {
    seed <- get0(".Random.seed", globalenv(), inherits = FALSE)
    on.exit({
        suppressWarnings(rm(".Random.seed", envir = globalenv()))
        if (!is.null(seed)) assign(".Random.seed", seed, envir = globalenv())
    })
    suppressWarnings(suppressMessages({
        loadNamespace(package)
        seconds <- system.time(result <- work(), gcFirst = FALSE)[["elapsed"]]
    }))
    c(result, list(peer = list(package, as.character(utils::packageVersion(package)), seconds)))
}

# Both peers need unique names, and have opinions about which are valid.
crosscheck_named <- function(x, rows, columns) {
    dimnames(x) <- list(paste0(rows, seq_len(nrow(x))), paste0(columns, seq_len(ncol(x))))
    x
}
