refusals <- "All penalty factors are <= 0"

solve_group <- function(p, tight) {
  require_labels(p)
  is_logistic <- p$loss == "logistic"
  fit <- do.call(gglasso::gglasso, c(
    list(p$D, if (is_logistic) 2 * drop(p$X) - 1 else drop(p$X), p$blocks, loss = if (is_logistic) "logit" else "ls"),
    list(lambda = lambdas(p), pf = p$weights, intercept = p$intercept),
    if (tight) list(eps = 1e-18)
  ))
  list(coef = fit$beta[, wanted(p, fit)], intercept = fit$b0[wanted(p, fit)])
}
