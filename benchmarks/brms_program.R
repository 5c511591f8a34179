# Writes the Stan program and the data that brms makes for a model.
# Usage: Rscript brms_program.R FOLDER FORMULA FAMILY, where FOLDER holds data.csv.
suppressMessages(library(brms))
given <- commandArgs(trailingOnly = TRUE)
setwd(given[1])
model <- list(as.formula(given[2]), data = read.csv("data.csv"), family = eval(parse(text = given[3])))
writeLines(do.call(stancode, model), "brms.stan")
data <- lapply(do.call(standata, model), function(v) if (length(v) == 1 && is.null(dim(v))) jsonlite::unbox(v) else v)
jsonlite::write_json(data, "data.json", digits = NA)
