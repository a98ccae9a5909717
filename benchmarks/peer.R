# Times one R peer for harness.py. Arguments: the folder with the data and code, the number of rows, seconds to spend.
arguments <- commandArgs(TRUE)
setwd(arguments[1])
n <- as.integer(arguments[2])
budget <- as.numeric(arguments[3])
columns <- read.csv("columns")
input <- file("values", "rb")
d <- list2DF(setNames(lapply(columns$kind, function(kind) {
  values <- readBin(input, "double", n)
  if (kind == "number") values else if (kind == "factor") factor(values) else sprintf("g%04d", values)
}), columns$name))
close(input)
suppressMessages(source("setup"))
code <- parse("code")
times <- c()
while (sum(times) < budget || (length(times) < 3 && sum(times) < 2 * budget)) {
  before <- Sys.time()
  answer <- suppressWarnings(eval(code))
  times <- c(times, as.numeric(Sys.time() - before, units = "secs"))
}
writeBin(c(min(times), as.numeric(unlist(answer))), "result")
