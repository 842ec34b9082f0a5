# %% [markdown]
# # How do I port an R script?
#
# Quote the formulas, write `_` for `.` in names, and `dict` for `list`. This R script looks for
# the causes of low birth weight in Hosmer and Lemeshow's data, from R's MASS package.
#
# ```r
# fit <- glm(low ~ age + lwt + factor(race) + smoke + I(ptl > 0) + ht + ui,
#            family = binomial, data = birthwt)
# drop1(fit, test = "Chisq")
# best <- step(fit, scope = list(lower = ~ smoke, upper = ~ .^2), k = log(nobs(fit)), trace = 0)
# best$anova
# summary(best)
# exp(confint(best))
# predict(best, head(birthwt, 3), type = "response", se.fit = TRUE)
# plot(best)
# ```

# %%
import numpy as np

from regformula import *

birthwt = datasets.birthwt()
formula_text = "low ~ age + lwt + factor(race) + smoke + I(ptl > 0) + ht + ui"
fit = glm(formula_text, family=binomial, data=birthwt)
print(drop1(fit, test="Chisq"))

# %% [markdown]
# A script needs `print`, where R prints by itself. The search below tries an interaction that
# separates the response. It is not chosen, and a warning names it.

# %%
best = step(fit, scope=dict(lower="~ smoke", upper="~ .^2"), k=np.log(nobs(fit)), trace=0)
print(best.anova)
print(summary(best))

# %% [markdown]
# Vectors and matrices come back as pandas objects, with R's names.

# %%
print(np.exp(confint(best)))
print(predict(best, birthwt.head(3), type="response", se_fit=True))
plot(best)
