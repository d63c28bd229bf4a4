# Fit those of grpreg, gglasso and glmnet that are installed to their own example data,
# and write data and results to the folder that is named.
setwd(commandArgs(trailingOnly = TRUE)[1])
keep <- function(name, ...) {
  parts <- list(...)
  for (part in names(parts)) {
    text <- format(as.matrix(parts[[part]]), digits = 17)
    write.table(text, paste0(name, ".", part), quote = FALSE, row.names = FALSE, col.names = FALSE)
  }
}

if (requireNamespace("grpreg", quietly = TRUE)) {
  data(Birthwt, package = "grpreg")
  n <- nrow(Birthwt$X)
  fold <- rep(1:5, length.out = n)
  outcomes <- list(gaussian = Birthwt$bwt, binomial = Birthwt$low, poisson = round(Birthwt$bwt * 2))
  for (family in names(outcomes)) {
    y <- outcomes[[family]]
    cv <- grpreg::cv.grpreg(Birthwt$X, y, Birthwt$group, family = family, fold = fold, nlambda = 30,
                            lambda.min = 0.01, eps = 1e-12, max.iter = 1e8)
    keep(paste0("grpreg-", family), X = Birthwt$X, y = y, blocks = as.integer(Birthwt$group), lambda = cv$lambda,
         beta = cv$fit$beta[-1, ], fold = fold, best = cv$lambda.min, error = cv$cve)
  }
}

if (requireNamespace("gglasso", quietly = TRUE)) {
  data(bardet, package = "gglasso")
  data(colon, package = "gglasso")
  for (loss in c("ls", "logit")) {
    set <- if (loss == "ls") bardet else colon
    blocks <- rep(1:20, each = 5)
    fit <- gglasso::gglasso(set$x, set$y, blocks, loss = loss, nlambda = 20, lambda.factor = 0.05, eps = 1e-18, maxit = 2e9)
    keep(paste0("gglasso-", loss), X = set$x, y = set$y, blocks = blocks, lambda = fit$lambda, beta = fit$beta)
  }
}

if (requireNamespace("glmnet", quietly = TRUE)) {
  data(MultinomialExample, package = "glmnet")
  set <- MultinomialExample
  fit <- glmnet::glmnet(set$x, set$y, family = "multinomial", type.multinomial = "grouped", nlambda = 20,
                        lambda.min.ratio = 0.01, control = list(thresh = 1e-20, maxit = 1e8))
  keep("glmnet-multinomial", X = set$x, y = set$y, blocks = seq_len(ncol(set$x)), lambda = fit$lambda,
       beta = do.call(rbind, lapply(fit$beta, as.matrix)))
}
