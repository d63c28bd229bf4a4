# Answer bgsc's command protocol with an R adapter.
#
#   Rscript serve.R WRAPPER ADAPTER tight|default FOLDER
#
# The adapter defines `solve_group(p, tight)`, which gets one group of signals with each block's atoms side by side, and
# returns list(coef = , intercept = ). It may list in `refusals` the messages with which the library refuses an input.

arguments <- commandArgs(trailingOnly = TRUE)
refusals <- character()
source(arguments[1])
source(arguments[2])

# These libraries ask for a decreasing path, not one λ. Their losses are divided by the sum of the rows' weights.
lambdas <- function(p) (if (is.null(p$params$lams)) p$lam * 2^(6:0) else p$params$lams) / sum(p$fit_weights[, 1])
wanted <- function(p, fit) {
  if (length(fit$lambda) < length(lambdas(p))) stop("It ended its path early.")
  place <- if (is.null(p$params$place)) 7 else p$params$place + 1
  rank(-lambdas(p), ties.method = "first")[place]  # They sort the path.
}
require_that <- function(is_possible) if (!is_possible) bgsc_decline("The library has no way to state this problem.")
family_of <- function(p) c(squares = "gaussian", logistic = "binomial", poisson = "poisson")[[p$loss]]
require_labels <- function(p) require_that(p$loss != "logistic" || setequal(p$X, 0:1))

refuse_if_listed <- function(condition) {
  text <- conditionMessage(condition)
  if (any(vapply(refusals, grepl, NA, text, fixed = TRUE))) bgsc_refuse(text)
}

bgsc_serve(function(p) {
  atoms <- order(p$blocks)
  atoms <- atoms[is.finite(p$weights[p$blocks[atoms]])]  # To exclude a block by its weight is bgsc's convention.
  kept <- unique(p$blocks[atoms])
  part <- modifyList(p, list(D = p$D[, atoms, drop = FALSE], blocks = match(p$blocks[atoms], kept)))
  part[c("weights", "ridge", "l1")] <- list(p$weights[kept], p$ridge[kept], p$l1[atoms])
  require_that(length(atoms) > 0)
  C <- matrix(0, ncol(p$D), ncol(p$X))
  mu <- numeric(ncol(p$X))
  for (group in unique(p$groups)) {
    signals <- p$groups == group
    for (name in c("X", "fit_weights", "offset")) part[[name]] <- p[[name]][, signals, drop = FALSE]
    fit <- withCallingHandlers(solve_group(part, arguments[3] == "tight"), condition = refuse_if_listed)
    C[atoms, signals] <- fit$coef
    mu[signals] <- fit$intercept
  }
  list(coef = C, intercept = if (p$intercept) mu)
})
