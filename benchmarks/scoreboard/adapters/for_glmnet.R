refusals <- c("2 or more columns", "y is constant", "zero variance", "All penalty factors are <= 0")

solve_group <- function(p, tight) {
  path <- path_to(p$lam * mean(p$weights), p)  # It scales the weights to a mean of 1.
  several <- ncol(p$X) > 1
  fit <- do.call(glmnet::glmnet, c(
    list(p$D, p$X, family = if (several) "mgaussian" else "gaussian", lambda = path, penalty.factor = p$weights),
    list(standardize = FALSE, intercept = p$intercept),
    if (tight) list(control = list(thresh = 1e-20, maxit = 1e7))
  ))
  last <- length(path)
  if (length(fit$lambda) < last) stop("glmnet ended its path early.")
  if (!several) return(list(coef = fit$beta[, last], intercept = fit$a0[last]))
  list(coef = sapply(fit$beta, function(beta) beta[, last]), intercept = fit$a0[, last])
}
