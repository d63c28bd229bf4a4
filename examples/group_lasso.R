# A solver in R, for the penalised form at p = 2: accelerated proximal gradient, which stops on the duality gap.
#
#   bgsc check-solver --command "Rscript examples/group_lasso.R" --supports groups

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(gsub("~+~", " ", script, fixed = TRUE)), "bgsc_serve.R"))  # Rscript writes a space as ~+~.

solve_group <- function(D, X, blocks, lam) {
  norms <- function(C) sqrt(rowsum(rowSums(C^2), blocks))
  lipschitz <- norm(D, "2")^2
  C <- ahead <- matrix(0, ncol(D), ncol(X))
  age <- 0
  repeat {
    R <- X - D %*% C
    Theta <- R / max(1, norms(crossprod(D, R)) / lam)
    primal <- sum(R^2) / 2 + lam * sum(norms(C))
    if (primal - sum((X - Theta / 2) * Theta) <= 1e-7 * primal) return(C)
    for (step in 1:10) {
      Z <- ahead + crossprod(D, X - D %*% ahead) / lipschitz
      factors <- 1 - lam / pmax.int(lipschitz * norms(Z), lam)
      shrunk <- Z * factors[blocks]
      move <- shrunk - C
      C <- shrunk
      age <- (age + 1) * (sum((ahead - C) * move) <= 0)  # The momentum restarts when it points uphill.
      ahead <- C + age / (age + 3) * move
    }
  }
}

bgsc_serve(function(p) {
  C <- matrix(0, ncol(p$D), ncol(p$X))
  for (group in unique(p$groups)) {
    C[, p$groups == group] <- solve_group(p$D, p$X[, p$groups == group, drop = FALSE], p$blocks, p$lam)
  }
  C
})
