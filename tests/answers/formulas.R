# R's model matrices, and its predictions beyond the data, for formulas that bayes_est reads as
# they stand. From the top of the project:
#
#     Rscript tests/answers/formulas.R > tests/answers/formulas.json

library(splines)
i <- 1:24
d <- data.frame(
  y = round(3 * sin(i) + i / 4, 2), x = round(exp(2 * sin(1.7 * i)), 2), w = 1 + i %% 3,
  a = c("p", "q")[1 + (i %/% 5) %% 2], g = c("b", "c", "d", "e", "f")[1 + i %% 5]
)
new <- transform(d[1:5, ], x = c(-5, 0.1, 3, 9, 40))
rights <- c(
  "ns(x)", "ns(x, df = 2)", "ns(x, 3)", "splines::ns(x, df = 4)", "ns(log(x + 6), df = 7)",
  "ns(x, knots = 2)", "ns(x, knots = c(3, 0.5, 1))", "ns(x, df = 3, Boundary.knots = c(0.3, 6))",
  "ns(x, df = 2) * a", "C(factor(g), contr.sum)", "C(factor(g), helmert)", "ordered(g)",
  "C(factor(g), contr = contr.poly) * x", "C(factor(a), sum) * C(factor(w), contr.helmert)",
  "0 + C(factor(a), sum) + C(factor(g), sum)", "a / C(factor(w), poly)",
  "relevel(factor(g), ref = 'd')", "factor(w, levels = c(3, 1, 2)) + as.factor(a)",
  "a + x %in% a", "I(g %in% c('b', 'e')) + I(!w %in% c(1, 2)) + I(x %% 2)",
  "sin(2 * pi * x) + poly(x, 2, raw = T)", ".", ". - g - w + log(w)", "(. - g)^2"
)
answers <- lapply(setNames(rights, rights), function(right) {
  fit <- lm(as.formula(paste("y ~", right)), d)
  list(coefficients = unname(coef(fit)), predicted = unname(predict(fit, new)))
})
weighted <- unname(coef(lm(y ~ ns(x, df = 4), d[rep(i, d$w), ])))
all <- list(table = d, new = new, answers = answers, weighted = weighted)
cat(jsonlite::toJSON(all, "columns", digits = 12), "\n", sep = "")
