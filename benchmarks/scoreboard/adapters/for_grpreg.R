# It always fits an intercept and standardises. Rows that come in pairs of opposite sign make the intercept 0, and the
# multipliers undo the standardisation.
solve_group <- function(p, tight) {
  D <- if (p$intercept) p$D else rbind(p$D, -p$D)
  y <- if (p$intercept) drop(p$X) else c(p$X, -p$X)
  spread <- sqrt(colMeans(scale(D, scale = FALSE)^2))
  path <- path_to(p$lam, p)
  fit <- do.call(grpreg::grpreg, c(
    list(D, y, p$blocks, penalty = "grLasso", lambda = path, group.multiplier = 1 / ifelse(spread > 0, spread, 1)),
    if (tight) list(eps = 1e-11, max.iter = 1e7)
  ))
  last <- length(path)
  if (length(fit$lambda) < last) stop("grpreg ended its path early.")
  list(coef = fit$beta[-1, last], intercept = fit$beta[1, last])
}
