# %% [markdown]
# # Why do forward and backward selection disagree?
#
# This teaching example has nine infants. We predict each one's length from its age, and from its
# length, weight and chest size at birth.

# %%
from regformula import *

infants = datasets.infants()
for method in ("forward", "both", "backward"):
    best = select("length ~ .", infants, method=method, criterion="p", alpha=0.05).best
    print(f"{method:9}{best.formula:40}R-squared {summary(best).r_squared:.3f}")

# %% [markdown]
# The methods agree on birth weight and differ on its partner. Age and birth length carry nearly
# the same information, so whichever is in the model leaves nothing for the other.

# %%
print(vif(lm("length ~ .", infants)).round(1))

# %% [markdown]
# With four candidates there is no need to step. Try every subset.

# %%
subsets = best_subsets("length ~ .", infants, criterion="aicc", nbest=2)
print(subsets)
plot(subsets)

# %% [markdown]
# Nine rows can hardly tell the two pairs apart. Akaike weights put a number on that.

# %%
print(average(best_subsets("length ~ .", infants, criterion="aicc", nbest=None)))
