# Its penalty is (1 − a)·Σ pf_group‖c_b‖ + a·Σ pf_sparse|c_j|, with pf_sparse scaled to a mean of 1.
solve_group <- function(p, tight) {
  require_labels(p)
  tau <- mean(p$l1)
  fit <- do.call(sparsegl::sparsegl, c(
    list(p$D, drop(p$X), p$blocks, family = family_of(p), lambda = lambdas(p) * (1 + tau), pf_group = p$weights),
    list(asparse = tau / (1 + tau), standardize = FALSE, intercept = p$intercept),
    if (tau > 0) list(pf_sparse = p$l1 / tau),
    if (tight) list(eps = 1e-18)
  ))
  list(coef = fit$beta[, wanted(p, fit)], intercept = fit$b0[wanted(p, fit)])
}
