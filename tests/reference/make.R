# Writes values.json, R's answers on data.csv, so that the tests need no R. Run it in this folder.
suppressMessages({
  library(quantreg); library(robustbase); library(MASS); library(sandwich); library(logistf); library(car)
  library(glmnet); library(splines); library(jsonlite); library(clubSandwich); library(survey)
  library(emmeans); library(marginaleffects); library(mvtnorm)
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
d$h <- c("p", "q", "r", "s")[d$wave %% 4 + 1]
factorial <- lm(y ~ g * factor(k) + h + ns(x, 3) + z:g, d)
rates <- glm(count ~ g + h + x + offset(log(w)), poisson, d, control = tight)
grid_values <- function(grid, ...) {
  found <- summary(grid, infer = TRUE, ...)
  unname(unlist(found[c(attr(found, "estName"), "SE", attr(found, "clNames"), "p.value")]))
}
versus <- contrast(emmeans(factorial, "h"), "trt.vs.ctrl", ref = 2)
joint_tail <- function(t) 1 - pmvt(-rep(t, 3), rep(t, 3), df = df.residual(factorial), corr = cov2cor(vcov(versus)),
                                   algorithm = GenzBretz(1e7, 1e-8))[1]
effect_values <- function(found) c(found$estimate, found$std.error)
options(marginaleffects_numDeriv = list(method = "Richardson"))
process <- rq(y ~ x + z + u, c(0.25, 0.5, 0.8), d)
slope_test <- function(...) unlist(anova(process, ...)$table[c("Tn", "pvalue")], use.names = FALSE)
values <- list(
  adjusted_means = list(
    grid_values(emmeans(factorial, "g", by = "k")), grid_values(emmeans(factorial, "g", weights = "proportional")),
    grid_values(emmeans(factorial, c("x", "g"), at = list(x = c(-1, 2), h = c("p", "s")))),
    grid_values(emmeans(rates, "g", offset = log(mean(d$w))), type = "response")
  ),
  compared_means = list(
    grid_values(contrast(emmeans(factorial, "g", by = "k"), "revpairwise")),
    grid_values(contrast(emmeans(rates, "g"), "revpairwise"), adjust = "bonferroni"),
    summary(contrast(emmeans(factorial, "g", by = "k"), "revpairwise"), adjust = "holm")$p.value,
    summary(contrast(emmeans(factorial, "g", by = "k"), "revpairwise"), adjust = "fdr")$p.value,
    sapply(abs(summary(versus)$t.ratio), joint_tail)
  ),
  grouped_margins = list(
    effect_values(avg_slopes(crossed, variables = "x", by = "g")),
    effect_values(avg_slopes(crossed, variables = "x", by = "k", newdata = d, wts = FALSE)),
    effect_values(avg_comparisons(crossed, variables = "g", comparison = "lnratioavg")),
    effect_values(avg_comparisons(crossed, variables = "z", comparison = "lnratioavg", by = "g")),
    effect_values(hypotheses(crossed, "exp(b2) / (1 + b5^2) = 0"))
  ),
  equal_slopes = list(slope_test(se = "nid"), slope_test(se = "ker"), slope_test(se = "nid", joint = FALSE)),
  sums_of_squares = list(Anova(plain)[1:3, "Sum Sq"], anova(plain)[1:3, "Sum Sq"], df.residual(plain), negbin$SE.theta),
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
