# %% [markdown]
# # Which criterion should choose the model?
#
# Kutner, Nachtsheim, Neter and Li's surgical unit data give the survival times of 54 patients
# after a liver operation, with eight predictors. Start with the first four, and the time as it is.

# %%
from regformula import *

patients = datasets.surgical()
raw = lm("y ~ bcs + pindex + enzyme_test + liver_test", patients)
print(diagnose(raw))

# %% [markdown]
# The checks fail, so model the log of the time. Among four predictors, the criteria agree.

# %%
print(best_subsets(update(raw, "log(.) ~ ."), criterion="press"))

# %% [markdown]
# Among all eight they do not: the heavier a criterion's penalty, the smaller its model.

# %%
subsets = best_subsets("log(y) ~ .", patients, criterion="bic", validation=kfold(6, repeats=5))
print(subsets.preferences().to_string())
plot(subsets, "size")

# %% [markdown]
# The curve is flat from four terms on, so the choice matters little for prediction. Resampling
# shows which terms are sure to be chosen and which are a matter of luck.

# %%
resampled = stability(subsets, n_boot=200)
print(resampled.inclusion.round(2))
plot(resampled)
