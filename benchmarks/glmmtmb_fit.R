# Usage: Rscript glmmtmb_fit.R FOLDER FORMULA FAMILY ZIFORMULA
# Fits FOLDER/data.csv, and writes the seconds of a warm fit and its coefficients to glmmtmb.json.
given <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(glmmTMB))
data <- read.csv(file.path(given[1], "data.csv"), stringsAsFactors = TRUE)
invisible(glmmTMB(y ~ 1, data.frame(y = (1:20) / 21), family = beta_family()))
seconds <- system.time(
  fit <- glmmTMB(as.formula(given[2]), data, family = get(given[3])(), ziformula = as.formula(given[4]))
)[["elapsed"]]
jsonlite::write_json(
  list(seconds = seconds, coefficients = as.list(fixef(fit)$cond)),
  file.path(given[1], "glmmtmb.json"), auto_unbox = TRUE, digits = NA
)
