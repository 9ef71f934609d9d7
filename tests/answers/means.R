# Marginal means and effects by emmeans (Lenth) and marginaleffects (Arel-Bundock, Greifer and
# Heiss), of a table that is simulated here. From the top of the project:
#
#     Rscript tests/answers/means.R
#
# writes means.csv and means.json. Every fit is by maximum likelihood, with the inverse of the
# observed information as its covariance:
#
# - Least squares is the exception: it divides by n - p, as lm does. Its weights are repeated rows.
# - glm's is the observed one only under a canonical link. Other models are fitted by glmmTMB, clm,
#   survreg and multinom, which use the Hessian.
# - A linear mixed model is glmmTMB's, since lmer's covariance is conditional on the variances.
#   glmer integrates by 25 nodes, and its Hessian is taken again by Richardson's extrapolation.
# - Neither package integrates group effects out exactly, nor knows a Weibull's mean. The cases
#   marked "integrate" and "closed form" use R's fit, with the delta method by numDeriv.

suppressPackageStartupMessages({
  library(emmeans); library(marginaleffects); library(glmmTMB); library(lme4); library(survival)
})
options(marginaleffects_numDeriv = list(method = "Richardson"), marginaleffects_safe = FALSE)
set.seed(1)
n <- 240
d <- data.frame(
  x = round(rnorm(n), 2), f = sample(c("a", "b", "c"), n, TRUE, c(0.5, 0.3, 0.2)),
  t = sample(c("no", "yes"), n, TRUE), g = sprintf("g%02d", sample(20, n, TRUE)),
  w = sample(4, n, TRUE), n = sample(5:20, n, TRUE), e = round(runif(n, 1, 5), 1)
)
eta <- with(d, 0.5 * x + 0.4 * (f == "b") + (t == "yes") * (0.6 - 0.5 * (f == "c")))
group <- as.integer(factor(d$g))
u <- rnorm(20)[group]
life <- exp(eta) * rweibull(n, 2)
d <- transform(d,
  y = round(5 + eta + rnorm(n) * exp(0.3 * x), 2), z = round(rnorm(n, -eta), 2),
  yg = round(eta + u + 0.6 * rnorm(20)[group] * x + rnorm(n), 2),
  b = rbinom(n, 1, plogis(eta)), s = rbinom(n, d$n, plogis(eta - 1)),
  sg = rbinom(n, d$n, plogis(eta - 1 + u)), k = rpois(n, e * exp(eta)),
  kg = rpois(n, e * exp(eta + 0.5 * u)), nb = rnbinom(n, 3, mu = 3 * exp(eta)),
  zi = rpois(n, 4 * exp(eta)) * rbinom(n, 1, 0.7), pos = round(rgamma(n, 4, 4 / exp(eta)), 3),
  share = round(rbeta(n, 10 * plogis(eta), 10 * plogis(-eta)), 4),
  o = findInterval(rlogis(n, eta), c(-0.3, 1.2)) + 1, time = round(pmin(life, 2), 3),
  event = as.integer(life < 2)
)
write.csv(d, "tests/answers/means.csv", row.names = FALSE, quote = FALSE)
d <- transform(d, f = factor(f), t = factor(t), g = factor(g), o = ordered(o))

cases <- list()
model <- function(formula, ...) current <<- list(model = formula, ...)
case <- function(source, found, ask, ...) {
  if (inherits(found, "emmGrid")) {
    found <- summary(found, infer = FALSE)
    found <- list(estimate = found[[attr(found, "estName")]], std.error = found$SE)
  }
  cases[[length(cases) + 1]] <<- list(
    source = source, fit = current, ask = ask, options = list(...),
    mle = I(found$estimate), mle_se = I(found$std.error)
  )
}
emm <- function(...) case("emmeans", ...)
mfx <- function(...) case("marginaleffects", ...)
delta <- function(f, at, covariance) {
  slopes <- numDeriv::jacobian(f, at)
  list(estimate = f(at), std.error = sqrt(diag(slopes %*% covariance %*% t(slopes))))
}
tight <- glm.control(1e-14, 100)
tmb <- function(...) {
  m <- glmmTMB(..., data = d)
  at <- m$fit$par
  for (step in 1:3) at <- at - solve(optimHess(at, m$obj$fn, m$obj$gr), drop(m$obj$gr(at)))
  glmmTMB(..., data = d, start = split(unname(at), names(at)))
}

model("y ~ f * t + x")
m <- lm(y ~ f * t + x, d)
emm(emmeans(m, ~ t * f), "means", by = c("f", "t"), balanced = TRUE)
emm(emmeans(m, ~ x * t, at = list(x = c(-1, 2))),
    "means", by = "t", at = list(x = c(-1, 2)), balanced = TRUE)
emm(contrast(emmeans(m, ~f), "revpairwise"),
    "effects", column = "f", pairs = "all", balanced = TRUE)
mfx(avg_comparisons(m, variables = "t", by = "f"), "effects", column = "t", by = "f")
mfx(avg_predictions(m, by = "t", wts = d$e),
    "means", by = "t", data = TRUE, weights = "e")

model("y ~ poly(x, 2) * t", weights = "w")
long <- d[rep(1:n, d$w), ]
m <- lm(y ~ (x + I(x^2)) * t, long)
mfx(avg_slopes(m, variables = "x", by = "t"), "effects", column = "x", by = "t")
emm(emtrends(m, ~x, "x", at = list(x = 0:1), delta.var = 1e-7),
    "effects", column = "x", at = list(x = 0:1), balanced = TRUE)

model("y + z ~ f + x", family = "mvnormal")
m <- lm(cbind(y, z) ~ f + x, d)
emm(emmeans(m, ~ rep.meas * f), "means", by = "f", balanced = TRUE)

model("b ~ f * t + x", family = "bernoulli")
m <- glm(b ~ f * t + x, binomial, d, control = tight)
mfx(avg_predictions(m, variables = "t", type = "response"), "means", at = list(t = c("no", "yes")))
emm(emmeans(m, ~t, regrid = "response"), "means", by = "t", balanced = TRUE)
emm(emmeans(m, ~t), "means", by = "t", balanced = TRUE, scale = "link")
mfx(avg_slopes(m, variables = "x", by = "f"), "effects", column = "x", by = "f")
mfx(avg_comparisons(m, variables = "t", comparison = "ratio"),
    "effects", column = "t", contrast = "ratio")
odds <- function(hi, lo) mean(hi) / (1 - mean(hi)) / (mean(lo) / (1 - mean(lo)))
mfx(avg_comparisons(m, variables = "t", comparison = odds),
    "effects", column = "t", contrast = "odds_ratio")
mfx(avg_comparisons(m, variables = list(x = c(-1, 2))),
    "effects", column = "x", pairs = list(c(2, -1)))
mfx(avg_comparisons(m, variables = list(x = 1), comparison = "ratio"),
    "effects", column = "x", contrast = "ratio")

model("b ~ t * x", family = "bernoulli", link = "probit", weights = "w")
m <- tmb(b ~ t * x, family = binomial("probit"), weights = d$w)
mfx(avg_comparisons(m, variables = "t", wts = d$w, vcov = TRUE, re.form = NA), "effects", column = "t")

model("s ~ f + t + x", family = "binomial", trials = "n")
m <- glm(cbind(s, n - s) ~ f + t + x, binomial, d, control = tight)
mfx(avg_predictions(m, by = "f", wts = d$n, type = "response"), "means", by = "f")
mfx(avg_comparisons(m, variables = list(f = "sequential"), wts = rep(1, n)),
    "effects", column = "f", pairs = "sequential", weights = FALSE)

model("k ~ f * t + x + offset(log(e))", family = "poisson")
m <- glm(k ~ f * t + x + offset(log(e)), poisson, d, control = tight)
mfx(avg_predictions(m, by = "t", newdata = d, type = "response"), "means", by = "t")
emm(emmeans(regrid(ref_grid(m, at = list(e = 1), offset = 0)), ~f),
    "means", by = "f", at = list(e = 1), balanced = TRUE)
mfx(avg_comparisons(m, variables = "t", by = "f", newdata = d, comparison = "ratio"),
    "effects", column = "t", by = "f", contrast = "ratio")

model("nb ~ t * x", family = "negative_binomial")
m <- tmb(nb ~ t * x, family = nbinom2)
mfx(avg_slopes(m, variables = "x", by = "t", re.form = NA), "effects", column = "x", by = "t")

model("pos ~ f + x", family = "gamma")
m <- tmb(pos ~ f + x, family = Gamma("log"))
emm(emmeans(m, ~f, type = "response"), "means", by = "f", balanced = TRUE)

model("share ~ t + x", family = "beta")
m <- tmb(share ~ t + x, family = beta_family())
mfx(avg_comparisons(m, variables = "t", re.form = NA), "effects", column = "t")

model("zi ~ t + x", family = "zero_inflated_poisson")
m <- tmb(zi ~ t + x, ziformula = ~1, family = poisson)
mfx(avg_predictions(m, by = "t", type = "response", re.form = NA), "means", by = "t")

model(c("y ~ t + x", "sigma ~ f + x"))
m <- tmb(y ~ t + x, dispformula = ~ f + x)
emm(emmeans(m, ~f, component = "disp", type = "response"),
    "means", by = "f", balanced = TRUE, parameter = "sigma")

model("o ~ t + x", family = "ordinal")
m <- ordinal::clm(o ~ t + x, data = d, control = list(gradTol = 1e-10))
emm(emmeans(m, ~ o * t, mode = "prob"), "means", by = "t", balanced = TRUE)
mfx(avg_slopes(m, variables = "x"), "effects", column = "x")

model("o ~ t + x", family = "categorical")
m <- nnet::multinom(o ~ t + x, d, reltol = 1e-16, maxit = 1000, Hess = TRUE, trace = FALSE)
mfx(avg_comparisons(m, variables = "t"), "effects", column = "t")

model("time ~ t + x", family = "weibull", event = "event")
m <- survreg(Surv(time, event) ~ t + x, d, control = survreg.control(rel.tolerance = 1e-13))
emm(emmeans(m, ~t), "means", by = "t", balanced = TRUE, scale = "link")
lifetime <- function(p) mean(exp(model.matrix(m) %*% p[1:3])) * gamma(1 + exp(p[[4]]))
case("closed form", delta(lifetime, c(coef(m), log(m$scale)), vcov(m)), "means")

model("yg ~ f * t + x + (x | g)")
m <- tmb(yg ~ f * t + x + (x | g))
emm(emmeans(m, ~f), "means", by = "f", balanced = TRUE, groups = "typical")
emm(contrast(emmeans(m, ~ t | f), "revpairwise"),
    "effects", column = "t", by = "f", balanced = TRUE, groups = "average")

quadrature <- function(formula, family) {
  control <- glmerControl("bobyqa", tolPwrss = 1e-13, optCtrl = list(rhoend = 1e-11))
  m <- glmer(formula, d, family, control, nAGQ = 25)
  deviance <- glmer(formula, d, family, control, nAGQ = 25, devFunOnly = TRUE)
  at <<- c(getME(m, "theta"), fixef(m))
  covariance <<- 2 * solve(numDeriv::hessian(deviance, at, method.args = list(d = 0.01)))
  dimnames(covariance) <<- list(names(at), names(at))
  m
}
over_groups <- function(inverse, eta, sd) {
  one <- function(e) integrate(function(z) inverse(e + sd * z) * dnorm(z), -12, 12, rel.tol = 1e-12)
  vapply(eta, function(e) one(e)$value, 0)
}

model("sg ~ t + x + (1 | g)", family = "binomial", trials = "n")
m <- quadrature(cbind(sg, n - sg) ~ t + x + (1 | g), binomial)
fixed <- covariance[-1, -1]
mfx(avg_predictions(m, by = "t", wts = d$n, vcov = fixed), "means", by = "t")
mfx(avg_slopes(m, variables = "x", wts = d$n, vcov = fixed), "effects", column = "x")
mfx(avg_comparisons(m, variables = "t", wts = d$n, re.form = NA, vcov = fixed),
    "effects", column = "t", groups = "typical")
risk <- function(p, t) weighted.mean(over_groups(plogis, p[2] + p[3] * t + p[4] * d$x, p[1]), d$n)
case("integrate", delta(function(p) c(risk(p, 0), risk(p, 1)), at, covariance),
     "means", at = list(t = c("no", "yes")), groups = "average")
case("integrate", delta(function(p) odds(risk(p, 1), risk(p, 0)), at, covariance),
     "effects", column = "t", contrast = "odds_ratio", groups = "average")

model("kg ~ t + x + offset(log(e)) + (1 | g)", family = "poisson")
m <- quadrature(kg ~ t + x + offset(log(e)) + (1 | g), poisson)
emm(emmeans(m, ~t, offset = 0, type = "response", vcov. = covariance[-1, -1]),
    "means", by = "t", at = list(e = 1), balanced = TRUE, groups = "typical")
count <- function(p) mean(over_groups(exp, model.matrix(m) %*% p[-1] + log(d$e), p[1]))
case("integrate", delta(count, at, covariance), "means", groups = "average")

lines <- vapply(cases, jsonlite::toJSON, "", auto_unbox = TRUE, digits = I(10))
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "tests/answers/means.json")
