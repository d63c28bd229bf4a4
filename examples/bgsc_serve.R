# Connect a solver in R to `bgsc check-solver --command`. It reads each problem and writes the solver's answer.
#
#   source("bgsc_serve.R")
#   bgsc_serve(function(p) my_solver(p$D, p$X, p$blocks, p$lam))
#
# `solve` gets a list of D, X, blocks, groups, weights, lam, max_residual, p, reconstructed, l1, ridge, nonnegative,
# intercept, fit_weights, loss, offset and params. D is the design matrix, and X is the response. The labels in blocks
# and groups count from 1. params is a list that is passed on unchanged, so any indices in it count from 0.
# `solve` returns the coefficients, atoms x signals, or list(coef = , intercept = ).
#
# To skip a problem, call bgsc_decline("why"). To reject a problem as invalid input, call bgsc_refuse("why").

bgsc_serve <- function(solve, folder = tail(commandArgs(trailingOnly = TRUE), 1)) {
  repeat {
    problem <- bgsc_read_problem(folder)
    outcome <- tryCatch(
      {
        bgsc_write_answer(folder, problem, solve(problem))
        "bgsc-answered"
      },
      bgsc_outcome = function(condition) {
        message(conditionMessage(condition))
        condition$marker
      }
    )
    marker <- file.path(folder, outcome)
    file.create(marker)
    if (!bgsc_next_problem_arrives(folder, marker)) return(invisible())
  }
}

bgsc_decline <- function(why = "") stop(errorCondition(why, marker = "bgsc-declined", class = "bgsc_outcome"))
bgsc_refuse <- function(why) stop(errorCondition(why, marker = "bgsc-refused", class = "bgsc_outcome"))

bgsc_next_problem_arrives <- function(folder, marker, max_idle_seconds = 600) {
  deadline <- proc.time()[["elapsed"]] + max_idle_seconds
  while (file.exists(marker) && proc.time()[["elapsed"]] < deadline) Sys.sleep(0.001)
  !file.exists(marker) && file.exists(file.path(folder, "protocol.csv"))
}

bgsc_read_problem <- function(folder) {
  numbers <- function(name) scan(file.path(folder, paste0(name, ".csv")), sep = ",", quiet = TRUE)
  rows <- function(name, labels) matrix(numbers(name), ncol = length(labels), byrow = TRUE)
  each <- function(...) sapply(c(...), numbers, simplify = FALSE)

  p <- each("protocol", "weights", "lam", "max_residual", "p")
  p$blocks <- as.integer(numbers("blocks")) + 1L
  p$groups <- as.integer(numbers("groups")) + 1L
  p$reconstructed <- numbers("reconstructed") == 1
  p$loss <- c("squares", "logistic", "multinomial", "poisson")[if (p$protocol == 3) numbers("loss") + 1 else 1]
  p$params <- list()
  if (file.exists(listing <- file.path(folder, "params.csv"))) {
    for (words in strsplit(readLines(listing), ",")) {
      entries <- numbers(paste0("param_", words[1]))
      shape <- as.integer(words[2:3])
      p$params[[words[1]]] <- if (shape[2] == 1) entries else matrix(entries, shape[1], shape[2], byrow = TRUE)
    }
  }
  if (p$protocol == 1) {
    p$D <- rows("D", p$blocks)
    p$X <- rows("X", p$groups)
    p$fit_weights <- array(1, dim(p$X))
    p$offset <- array(0, dim(p$X))
    p$l1 <- numeric(length(p$blocks))
    p$ridge <- numeric(length(p$weights))
    return(c(p, nonnegative = FALSE, intercept = FALSE, complex = FALSE))
  }
  if (p$protocol > 3) stop("bgsc_serve reads versions 1 to 3 of the protocol, not ", p$protocol, ".")
  p <- c(p, each("l1", "ridge"), lapply(each("nonnegative", "intercept", "complex"), as.logical))
  p$D <- rows("D_real", p$blocks)
  signals <- if (p$protocol == 3) "Y" else "X"
  p$X <- rows(paste0(signals, "_real"), p$groups)
  p$offset <- if (p$protocol == 3) rows("offset", p$groups) else array(0, dim(p$X))
  p$fit_weights <- rows("fit_weights", p$groups)
  if (p$complex) {
    p$D <- p$D + 1i * rows("D_imag", p$blocks)
    p$X <- p$X + 1i * rows(paste0(signals, "_imag"), p$groups)
  }
  p
}

bgsc_write_answer <- function(folder, p, answer) {
  write_matrix <- function(name, A) {
    A <- as.matrix(A)
    ends <- c(rep(",", ncol(A) - 1), "\n")
    writeLines(sprintf("%.17g%s", t(A), ends), file.path(folder, paste0(name, ".csv")), sep = "")
  }
  write_parts <- function(name, A) {
    write_matrix(paste0(name, "_real"), Re(A))
    write_matrix(paste0(name, "_imag"), Im(A))
  }

  if (!is.list(answer)) answer <- list(coef = answer)
  if (p$protocol == 1) return(write_matrix("C", answer$coef))
  write_parts("C", as.matrix(answer$coef))
  if (!is.null(answer$intercept)) write_parts("mu", as.vector(answer$intercept))
}
