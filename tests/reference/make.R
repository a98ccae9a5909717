# Writes values.json, R's answers on data.csv, so that the tests need no R. Run it in this folder.
suppressMessages({
  library(quantreg); library(robustbase); library(MASS); library(sandwich); library(logistf); library(car)
  library(glmnet); library(splines); library(jsonlite); library(clubSandwich); library(survey)
})
d <- read.csv("data.csv")
set.seed(1)
se <- function(v) sqrt(diag(v))
tight <- glm.control(1e-13, 100)
logistic <- glm(event ~ x + z + g, binomial, d, control = tight)
probit <- glm(event ~ x + z + g, binomial("probit"), d, control = tight)
gamma <- glm(amount ~ x + z + g, Gamma("log"), d, weights = w, control = tight)
negbin <- glm.nb(count ~ x + z + g, d, control = tight)
grouped <- glm(cbind(count, k) ~ x + z + g, binomial, d, control = tight)
mm <- lmrob(y ~ x + z + g, d, rel.tol = 1e-12, refine.tol = 1e-12, k.max = 2000, max.it = 500)
firth <- logistf(event ~ x + z + g, d, control = logistf.control(xconv = 1e-9), plcontrol = logistpl.control(xconv = 1e-9))
quantile <- rq(y ~ x + z + u, 0.3, d)
splines <- lm(y ~ ns(x, 4) + bs(z, df = 5) + poly(u, 3), d)
net <- glmnet(model.matrix(~ x + z + g, d)[, -1], d$count, "poisson", alpha = 0.5, lambda = 0.1, thresh = 1e-16)
crossed <- glm(event ~ x * g + z, binomial, d, control = tight)
folds <- seq_len(nrow(d)) %% 7 %% 4 + 1
validated <- cv.glmnet(as.matrix(d[c("x", "z", "u")]), d$y, lambda = c(0.3, 0.1, 0.01), foldid = folds, thresh = 1e-16)
weighted <- rq(y ~ x + z + u, 0.3, d, weights = w)
plain <- lm(y ~ x + z + g, d)
nested <- lm(y ~ x + z + factor(site) + factor(k), d)
cr2 <- function(m) vcovCR(m, d$site, "CR2")
htz <- function(m, rows) with(Wald_test(m, rows, cr2(m), test = "HTZ"), c(Fstat, p_val))
unit <- function(m, rows) diag(length(coef(m)))[rows, ]
gaps <- transform(d, x = ifelse(seq_len(nrow(d)) %% 9 == 1, NA, x), w = w * (wave != 2))
designs <- function(data) list(
  svydesign(~1, weights = ~w, data = data), svydesign(~1, strata = ~k, weights = ~w, data = data),
  svydesign(~site, weights = ~w, data = data), svydesign(~site, strata = ~k, weights = ~w, data = data, nest = TRUE)
)
options(survey.lonely.psu = "adjust")
lonely <- svydesign(~1, strata = ~k, weights = ~w, data = transform(d, k = replace(k, 1, 9)))
by_design <- function(design, formula, family) {
  m <- suppressWarnings(svyglm(formula, design, family = family, control = tight))
  c(coef(m), se(vcov(m)))
}
values <- list(
  weighted_quantile = c(
    list(coef(weighted)), lapply(c("ker", "iid", "nid"), function(kind) coef(summary(weighted, se = kind))[, 2])
  ),
  bias_reduced = list(
    se(as.matrix(cr2(plain))), coef_test(plain, cr2(plain))$p_Satt, htz(plain, unit(plain, 4:5)),
    htz(plain, rbind(c(0, 1, -2, 0, 0))), htz(plain, unit(plain, 4:5)), htz(plain, unit(plain, 2:5)),
    with(linear_contrast(plain, cr2(plain), rbind(c(1, 2, -1, 1, 0))), c(CI_L, CI_U)),
    se(as.matrix(vcovCR(plain, d$site, "CR3")))
  ),
  nested_dummies = list(se(as.matrix(cr2(nested)))[2:3], coef_test(nested, cr2(nested))$p_Satt[2:3], htz(nested, unit(nested, 2:3))),
  surveyed = c(
    lapply(designs(d), by_design, y ~ x + z + g, gaussian()), lapply(designs(d), by_design, event ~ x + z + g, quasibinomial()),
    lapply(designs(gaps), by_design, count ~ x + z + g, quasipoisson()), list(by_design(lonely, y ~ x + z + g, gaussian()))
  ),
  validated = list(validated$cvm, validated$cvsd),
  probit = list(coef(probit), se(vcov(probit)), se(vcovHC(probit, "HC2"))),
  logistic = list(
    se(vcovHC(logistic, "HC1")), se(vcovHC(logistic, "HC3")), se(vcovCL(logistic, d$site, "HC1")),
    c(t(suppressMessages(confint(logistic)))), rstandard(logistic), cooks.distance(logistic), vif(logistic)[, 1]
  ),
  gamma = list(coef(gamma), se(vcov(gamma)), summary(gamma)$dispersion, gamma$null.deviance),
  negbin = list(coef(negbin), se(vcov(negbin)), negbin$theta, AIC(negbin), negbin$null.deviance),
  grouped = list(coef(grouped), se(vcov(grouped)), AIC(grouped), deviance(grouped)),
  mm = list(coef(mm), se(vcov(mm)), mm$scale, summary(mm)$r.squared),
  firth = list(coef(firth), c(rbind(firth$ci.lower, firth$ci.upper)), firth$prob),
  quantile = c(list(coef(quantile)), lapply(c("ker", "iid", "nid"), function(kind) coef(summary(quantile, se = kind))[, 2])),
  splines = list(coef(splines), suppressWarnings(predict(splines, data.frame(x = c(-9, 9), z = c(4, -4), u = 0)))),
  net = list(as.numeric(coef(net))),
  crossed = list(anova(crossed)$Deviance[-1], Anova(crossed)[, 1], Anova(crossed, type = 3)[, 1])
)
write_json(values, "values.json", digits = 12, pretty = TRUE)
