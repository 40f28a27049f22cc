# Finding Python, and sending it requests.

.onLoad <- function(libname, pkgname) {
    # From 1.41, reticulate can make an environment itself. cobasis is not on PyPI, so it is never asked for by name.
    if ("py_require" %in% getNamespaceExports("reticulate") && !reticulate::py_available()) {
        declare <- getExportedValue("reticulate", "py_require")
        declare(getOption("cobasis.source"), python_version = ">=3.11")
    }
}

installCobasis <- function(source, envname = "r-cobasis", ...) {
    if (!reticulate::virtualenv_exists(envname)) {
        reticulate::virtualenv_create(envname, version = ">=3.11", packages = FALSE, ...)
    }
    reticulate::virtualenv_install(envname, if (file.exists(source)) normalizePath(source) else source)
    invisible(reticulate::virtualenv_python(envname))
}

python_side <- function() {
    # Importing the top module first is what makes reticulate look for the environment 'r-cobasis'.
    side <- tryCatch(
        {
            reticulate::import("cobasis", convert = FALSE)
            reticulate::import("cobasis._reticulate", convert = FALSE)
        },
        error = function(e) {
            stop(
                "The Python library cobasis cannot be loaded. Run installCobasis() with the path of its source, or ",
                "set RETICULATE_PYTHON to a Python that has it; then restart R.\n", conditionMessage(e),
                call. = FALSE
            )
        }
    )
    if (reticulate::py_to_r(side$PROTOCOL) != protocol) {
        stop("The R and Python packages of cobasis differ in version. Install both from one source.", call. = FALSE)
    }
    side
}

ask_python <- function(action, ...) {
    side <- python_side()
    settings <- list(
        n_threads = getOption("cobasis.threads"),
        max_memory_gb = getOption("cobasis.max.memory.gb"),
        progress = getOption("cobasis.progress", interactive())
    )
    request <- pack(list(action = action, settings = without_null(settings), ...))
    request <- rapply(request, as_numpy, c("integer", "numeric", "matrix", "array"), how = "replace")
    answer <- unpack(reticulate::py_to_r(side$serve(request)))
    for (text in answer$warnings) warning(text, call. = FALSE)
    for (text in answer$errors) stop(text, call. = FALSE)
    answer$value
}

# np_array() copies a vector to give it a dimension, which for a large sparse matrix takes longer than a fit.
# The function behind reticulate's data frames shares the memory instead.
as_numpy <- function(x) {
    share <- get0("r_convert_dataframe", asNamespace("reticulate"))
    if (is.null(share) || is.array(x)) {
        return(reticulate::np_array(x, order = "F"))
    }
    reticulate::py_get_item(share(list(x = x), FALSE), "x")
}

without_null <- function(x) {
    x[!vapply(x, is.null, NA)]
}

`%||%` <- function(x, otherwise) {
    if (is.null(x)) otherwise else x
}

listing <- function(names) {
    if (length(names) == 0) "none" else toString(encodeString(names, quote = "'"), width = 200)
}

check_among <- function(wanted, known, place) {
    for (name in setdiff(wanted, known)) {
        stop(listing(name), " is not in ", place, ". There are: ", listing(known), ".", call. = FALSE)
    }
}
