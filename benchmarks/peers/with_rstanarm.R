# rstanarm with QR = TRUE. It is asked and answers as job.py describes.

suppressPackageStartupMessages(library(rstanarm))
path <- commandArgs(trailingOnly = TRUE)[1]
job <- jsonlite::read_json(path)

# Stating the classes makes read.csv several times faster.
is_number <- vapply(read.csv(job$table, nrows = 100), is.numeric, TRUE)
frame <- read.csv(job$table, colClasses = ifelse(is_number, "numeric", "factor"))

fit_model <- function(warmup, draws) {
  formula <- as.formula(gsub("\\bC\\(", "factor(", job$formula))
  arguments <- list(
    formula, data = quote(frame),
    family = switch(job$family, gaussian = gaussian(), bernoulli = binomial(), poisson = poisson()),
    # rstanarm refuses QR for a single predictor.
    QR = length(labels(terms(lme4::nobars(formula)))) > 1,
    chains = job$chains, cores = job$cores, warmup = warmup, iter = warmup + draws,
    refresh = 0, seed = job$seed
  )
  if (!is.null(lme4::findbars(formula))) return(do.call(stan_glmer, arguments))
  # stan_glm can skip the predictive mean, which costs a pass over the rows at every draw.
  do.call(stan_glm, c(arguments, mean_PPD = FALSE))
}

invisible(capture.output(fit_model(warmup = 2, draws = 2)))
cat("ready\n")
flush(stdout())

start <- Sys.time()
fit <- fit_model(job$warmup, job$draws)
total <- as.numeric(Sys.time() - start, units = "secs")

spent <- colSums(rstan::get_elapsed_time(fit$stanfit)) / job$cores
seconds <- list(build = total - sum(spent), warmup = spent[["warmup"]], draws = spent[["sample"]])
writeBin(as.vector(aperm(as.array(fit), c(3, 1, 2))), file.path(dirname(path), "draws.bin"))
jsonlite::write_json(seconds, file.path(dirname(path), "seconds.json"),
                     auto_unbox = TRUE, digits = NA)
