# Arguments: CSVs to train on and to score, with the label first; and mtry, or 0. Prints the fit's seconds and the RMSE.
library(ranger)
arguments <- commandArgs(trailingOnly = TRUE)
train <- read.csv(arguments[1])
test <- read.csv(arguments[2])
mtry <- if (arguments[3] == "0") NULL else as.integer(arguments[3])
seconds <- system.time(forest <- ranger(
  x = train[, -1], y = train[, 1], mtry = mtry, num.threads = 2, seed = 1, verbose = FALSE
))
cat(seconds[["elapsed"]], sqrt(mean((predict(forest, test)$predictions - test[, 1])^2)), "\n")
