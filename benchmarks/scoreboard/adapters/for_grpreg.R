# It always fits an intercept and standardises. Rows that come in pairs of opposite sign make the intercept 0, and the
# multipliers undo the standardisation. Counts have no such pairs.
solve_group <- function(p, tight) {
  require_labels(p)
  require_that(p$intercept || p$loss != "poisson")
  D <- if (p$intercept) p$D else rbind(p$D, -p$D)
  y <- if (p$intercept) drop(p$X) else c(p$X, (p$loss == "logistic") - p$X)
  spread <- sqrt(colMeans(scale(D, scale = FALSE)^2))
  fit <- do.call(grpreg::grpreg, c(
    list(D, y, p$blocks, penalty = "grLasso", family = family_of(p), lambda = lambdas(p)),
    list(group.multiplier = 1 / ifelse(spread > 0, spread, 1)),
    if (tight) list(eps = 1e-11, max.iter = 1e7)
  ))
  list(coef = fit$beta[-1, wanted(p, fit)], intercept = fit$beta[1, wanted(p, fit)])
}
