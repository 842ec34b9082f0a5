# %% [markdown]
# # What drives a book's profit?
#
# A publisher records the profit on 40 books, what it spent on production, advertising and
# promotion, the discounts it gave, and whether the author is popular. Which of these matter?
#
# The data are **synthetic**. They were built to have the sums of squares printed in the PQStat
# manual's publisher example.

# %%
from regformula import *

books = datasets.publisher()
full = lm("profit ~ prod + adv + promo + disc + pop", data=books)
print(summary(full))

# %% [markdown]
# Promotion and discounts each look weak. Two weak terms can still matter together, so test them
# as a pair.

# %%
reduced = update(full, ". ~ . - promo - disc")
print(anova(full, reduced))

# %% [markdown]
# Dropping both costs little. A search by AIC ends at the same model, even when it may let
# advertising work differently for popular authors.

# %%
search = select(update(full, ". ~ . + adv:pop"), validation=kfold(10))
print(search)
plot(search)

# %% [markdown]
# Before trusting the model, check its assumptions.

# %%
print(diagnose(search.best))
plot(search.best)

# %% [markdown]
# For a paper, `to_latex()` or `to_markdown()` exports this table.

# %%
print(compare(full, reduced).coefficient_table(["Full", "Reduced"]))
