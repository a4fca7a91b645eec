# Arguments: a CSV with the label first, trees, threads. Prints the seconds of the fit alone, and the out-of-bag error.
library(ranger)
arguments <- commandArgs(trailingOnly = TRUE)
names <- scan(arguments[1], "", sep = ",", nlines = 1, quiet = TRUE)
cells <- scan(arguments[1], sep = ",", skip = 1, quiet = TRUE)
table <- matrix(cells, ncol = length(names), byrow = TRUE, dimnames = list(NULL, names))
values <- table[, -1]
labels <- factor(table[, 1])
seconds <- system.time(forest <- ranger(
  x = values, y = labels, num.trees = as.integer(arguments[2]), num.threads = as.integer(arguments[3]),
  seed = 1, verbose = FALSE
))
cat(seconds[["elapsed"]], forest$prediction.error, "\n")
