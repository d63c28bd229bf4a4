refusals <- c("2 or more columns", "y is constant", "zero variance", "All penalty factors are <= 0", "Null probability")

solve_group <- function(p, tight) {
  several <- ncol(p$X) > 1
  require_that(all(p$fit_weights == p$fit_weights[, 1]) && !(several && p$loss != "squares"))
  y <- if (p$loss == "logistic") cbind(1 - p$X, p$X) else if (several) p$X else drop(p$X)
  fit <- do.call(glmnet::glmnet, c(
    list(p$D, y, family = if (several) "mgaussian" else family_of(p), weights = p$fit_weights[, 1]),
    list(lambda = lambdas(p) * mean(p$weights), penalty.factor = p$weights),  # It scales these to a mean of 1.
    list(standardize = FALSE, intercept = p$intercept, offset = if (any(p$offset != 0)) drop(p$offset)),
    if (tight) list(control = list(thresh = 1e-20, maxit = 1e7))
  ))
  k <- wanted(p, fit)
  if (!several) return(list(coef = fit$beta[, k], intercept = fit$a0[k]))
  list(coef = sapply(fit$beta, function(beta) beta[, k]), intercept = fit$a0[, k])
}
