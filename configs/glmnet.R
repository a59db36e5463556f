# R's glmnet as a sparsebench solver. docs/languages.md describes the protocol.
if (!requireNamespace("glmnet", quietly = TRUE)) {
  cat("skip needs the R package glmnet\n")
  quit()
}

input <- file("stdin", "r")
given <- list()

read_array <- function(type, rows, columns, path) {
  if (type == "float64") values <- readBin(path, "double", rows * columns, endian = "little")
  else values <- readBin(path, "integer", rows * columns, endian = "little")
  if (columns > 1) dim(values) <- c(rows, columns)
  values
}

while (length(line <- readLines(input, 1)) > 0) {
  words <- strsplit(line, " ", fixed = TRUE)[[1]]
  if (words[1] == "set") {
    given[[words[2]]] <- words[3]
  } else if (words[1] == "sparse") {
    shape <- as.integer(words[3:4])
  } else if (words[1] == "array") {
    path <- paste(words[-(1:5)], collapse = " ")
    given[[words[2]]] <- read_array(words[3], as.numeric(words[4]), as.numeric(words[5]), path)
  } else if (words[1] == "load") {
    A <- given[["A"]]
    if (is.null(A)) {
      A <- Matrix::sparseMatrix(
        given$A.rows, p = given$A.starts, x = given$A.values, dims = shape, index1 = FALSE
      )
    }
    cat(if (is.null(given$lam)) "skip glmnet solves the Lasso\n" else "ready\n")
  } else if (words[1] == "run") {
    # glmnet divides the squared error by n. A larger budget tightens its threshold.
    lambda <- as.numeric(given$lam) / nrow(A)
    threshold <- 10^(-as.numeric(words[2]) / 2)
    began <- Sys.time()
    fit <- glmnet::glmnet(
      A, given$y, lambda = lambda, standardize = FALSE, intercept = FALSE, thresh = threshold,
      maxit = 1e7
    )
    seconds <- as.numeric(Sys.time() - began, units = "secs")
    cat("result", sprintf("%.17g", c(seconds, as.numeric(fit$beta))), "\n")
  }
  flush(stdout())
}
