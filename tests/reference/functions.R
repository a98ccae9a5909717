# Writes functions.json: R's value of each expression in functions.txt, on functions.csv. Run it in this folder.
suppressMessages({library(splines); library(jsonlite)})
d <- read.csv("functions.csv", na.strings = "")
d$day <- as.Date(d$day)
d$moment <- as.POSIXct(d$moment, tz = "America/New_York")
d$grade <- factor(d$grade, c("low", "unused", "mid", "high"), ordered = TRUE)
describe <- function(text) {
  value <- suppressWarnings(eval(parse(text = text), d))
  if (is.character(value)) value <- factor(value)
  if (is.factor(value)) return(list(levels = levels(droplevels(value)), values = as.character(value)))
  list(values = matrix(as.numeric(value), nrow(d)))
}
expressions <- readLines("functions.txt")
lines <- vapply(expressions, function(text) toJSON(describe(text), digits = I(17), na = "null"), "")
writeLines(c("{", paste0(vapply(expressions, toJSON, "", auto_unbox = TRUE), ": ", lines, collapse = ",\n"), "}"), "functions.json")
