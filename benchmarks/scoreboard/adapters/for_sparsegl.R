solve_group <- function(p, tight) {
  path <- path_to(p$lam, p)
  fit <- do.call(sparsegl::sparsegl, c(
    list(p$D, drop(p$X), p$blocks, lambda = path, pf_group = p$weights, asparse = 0),
    list(standardize = FALSE, intercept = p$intercept),
    if (tight) list(eps = 1e-18)
  ))
  last <- length(path)
  if (length(fit$lambda) < last) stop("sparsegl ended its path early.")
  list(coef = fit$beta[, last], intercept = fit$b0[last])
}
