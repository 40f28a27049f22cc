# Fit `blocks`, whose last is the response, with the mixOmics function `name`.
# `classes` and `batches` count from 1. Results are listed in the order of the blocks.
crosscheck_mixomics <- function(name, blocks, arguments, keep, classes, batches, distance) {
    names(blocks) <- paste0("block", seq_along(blocks))
    blocks <- Map(crosscheck_named, blocks, "sample", paste0(names(blocks), "feature"))
    last <- length(blocks)
    several <- startsWith(name, "block.")
    x <- function(values) if (several) stats::setNames(values[-last], names(blocks)[-last]) else values[[1]]

    if (name == "rcc") {
        if (arguments$scale) blocks <- lapply(blocks, function(block) scale(block)[, , drop = FALSE])
        arguments$scale <- NULL
    } else {
        arguments$keepX <- x(lapply(keep, as.vector))
        if (is.null(classes)) arguments$keepY <- as.vector(keep[[last]])
    }
    grouping <- lapply(batches, function(codes) factor(as.vector(codes)))
    response <- if (is.null(classes)) blocks[[last]] else factor(as.vector(classes))
    arguments <- c(list(X = x(blocks), Y = response), arguments, grouping)

    result <- crosscheck_run("mixOmics", function() {
        # By symbol, so that neither the stored call nor an error message holds the data.
        symbols <- sapply(names(arguments), as.name, simplify = FALSE)
        list(fit = do.call(getExportedValue("mixOmics", name), symbols, envir = list2env(arguments)))
    })
    fit <- result$fit
    plain <- function(matrices) unname(lapply(matrices, unname))
    list(
        peer = result$peer,
        scores = plain(fit$variates),
        loadings = plain(fit$loadings),
        predictions = if (name != "rcc") crosscheck_predictions(fit, x(blocks), grouping, distance)
    )
}

# Predict the training samples from all components: numbers from each block, or classes and then the votes.
crosscheck_predictions <- function(fit, x, grouping, distance) {
    names(grouping)[names(grouping) == "study"] <- "study.test"
    # Its averages over blocks are not ours, and take far longer than the fit.
    arguments <- list(quote(fit), quote(x), dist = c(distance, "max.dist")[1], noAveragePredict = TRUE)
    found <- suppressWarnings(do.call(stats::predict, c(arguments, grouping)))
    by_block <- function(values) if (is.list(values)) unname(values) else list(values)
    if (is.null(distance)) {
        final <- function(values) matrix(values[, , dim(values)[3]], nrow(values))
        return(list(blocks = lapply(by_block(found$predict), final)))
    }
    final <- function(labels) if (!is.null(labels)) as.numeric(labels[, ncol(labels)])
    list(
        blocks = lapply(by_block(found$class[[distance]]), final),
        weighted_vote = final(found$WeightedVote[[distance]]),
        majority_vote = final(found$MajorityVote[[distance]])
    )
}
