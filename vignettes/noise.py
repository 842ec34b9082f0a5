# %% [markdown]
# # What does selection do to pure noise?
#
# These synthetic data have 50 rows, 20 predictors, and a response that has nothing to do with
# any of them.

# %%
import numpy as np
import pandas as pd

from regformula import *

rng = np.random.default_rng(1)
noise = pd.DataFrame(rng.normal(size=(50, 21)), columns=["y", *(f"x{j}" for j in range(1, 21))])
best = step(lm("y ~ .", noise), trace=0)
print(summary(best))

# %% [markdown]
# The search keeps whichever predictors happen to look best, and the summary then tests them as if
# they had been named in advance. `selective` asks how surprising each estimate is *given* that
# its term survived.

# %%
print(selective(best))

# %% [markdown]
# Cross-validating the chosen formula is no cure, since the held-out rows helped to choose it.
# `validate` repeats the search in each fold, and shows both numbers. A negative `r2_pred` means
# that the model predicts worse than the mean does.

# %%
print(validate(best, kfold(10)))

# %% [markdown]
# Other samples would have told other stories.

# %%
resampled = stability(best, n_boot=300)
print(len(resampled.models), "different models in 300 bootstrap samples")
plot(resampled)
