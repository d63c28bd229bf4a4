refusals <- "All penalty factors are <= 0"

solve_group <- function(p, tight) {
  path <- path_to(p$lam, p)
  fit <- do.call(gglasso::gglasso, c(
    list(p$D, drop(p$X), p$blocks, loss = "ls", lambda = path, pf = p$weights, intercept = p$intercept),
    if (tight) list(eps = 1e-18)
  ))
  last <- length(path)
  if (length(fit$lambda) < last) stop("gglasso ended its path early.")
  list(coef = fit$beta[, last], intercept = fit$b0[last])
}
