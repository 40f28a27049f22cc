# What Python calls to run any other function here.

# Returns the packed value or an error's message, and the warnings. Nothing is printed.
run <- function(name, arguments, packed) {
    warnings <- character()
    outcome <- withCallingHandlers(
        tryCatch(
            {
                arguments <- lapply(arguments$object, function(x) if (is.environment(x)) x$object else unpack(x))
                value <- do.call(name, arguments, quote = TRUE)
                list(value = if (packed) pack(value) else value, error = character())
            },
            error = function(e) list(value = NULL, error = conditionMessage(e))
        ),
        warning = function(w) {
            warnings <<- c(warnings, conditionMessage(w))
            tryInvokeRestart("muffleWarning")
        },
        message = function(m) tryInvokeRestart("muffleMessage")
    )
    list(outcome$value, pack(outcome$error), pack(warnings))
}

# Marks an argument that is an R object already. It also keeps data out of the outermost call, which rliger
# spells out as text.
held <- function(object) {
    force(object)
    environment()
}

is_installed <- function(package) {
    nzchar(system.file(package = package))
}

# A path must reach the system as its bytes, which a C locale could not translate.
as_path <- function(path) {
    Encoding(path) <- "unknown"
    path
}

read_rds <- function(path) {
    readRDS(as_path(path))
}

save_rds <- function(x, path, compression) {
    path <- as_path(path)
    # Level 1 is several times faster than saveRDS's own, for a slightly larger file.
    connection <- if (compression == "gzip") gzfile(path, "wb", compression = 1) else file(path, "wb")
    # A full disk may show itself only as a warning on closing.
    withCallingHandlers(tryCatch(saveRDS(x, connection), finally = close(connection)), warning = stop)
    NULL
}
