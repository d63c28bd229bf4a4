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

# These libraries ask for a decreasing path, not one λ. Their losses are divided by the number of rows.
path_to <- function(lam, p) lam / nrow(p$D) * 2^(6:0)

refuse_if_listed <- function(condition) {
  text <- conditionMessage(condition)
  if (any(vapply(refusals, grepl, NA, text, fixed = TRUE))) bgsc_refuse(text)
}

bgsc_serve(function(p) {
  atoms <- order(p$blocks)
  atoms <- atoms[is.finite(p$weights[p$blocks[atoms]])]  # To exclude a block by its weight is bgsc's convention.
  kept <- unique(p$blocks[atoms])
  part <- modifyList(p, list(D = p$D[, atoms, drop = FALSE], blocks = match(p$blocks[atoms], kept)))
  part$weights <- p$weights[kept]
  C <- matrix(0, ncol(p$D), ncol(p$X))
  mu <- colMeans(p$X)
  for (group in if (length(atoms)) unique(p$groups)) {
    signals <- p$groups == group
    part$X <- p$X[, signals, drop = FALSE]
    fit <- withCallingHandlers(solve_group(part, arguments[3] == "tight"), condition = refuse_if_listed)
    C[atoms, signals] <- fit$coef
    mu[signals] <- fit$intercept
  }
  list(coef = C, intercept = if (p$intercept) mu)
})
