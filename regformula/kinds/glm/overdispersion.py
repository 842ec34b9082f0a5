"""What QAIC needs of a model of counts or proportions: their likelihood, and their dispersion.

A quasi family has the estimates and the deviance of its Poisson or binomial twin, so it takes the
twin's likelihood (Burnham and Anderson 2002, section 2.5).
"""

from typing import NamedTuple

import numpy as np

from regformula.kinds.glm.kind import Glm
from regformula.numerics.error_distributions import Binomial, Poisson
from regformula.protocols.scorer import Blocks, Scorer
from regformula.protocols.traits import Traits


class Overdispersion(NamedTuple):
    # Pearson's statistic over the residual degrees of freedom, or NaN if there are none.
    pearson: float
    # What -2 log L adds to the deviance of any model of these rows. It is None for counts that
    # are not whole, which have no likelihood.
    constant: float | None


def can_be_overdispersed(kind: Traits) -> bool:
    """Tell whether a kind has the variance of a Poisson or a binomial count, up to a factor."""
    return isinstance(kind, Glm) and isinstance(kind.family.distribution, Binomial | Poisson)


def overdispersion(scorer: Scorer, blocks: Blocks) -> Overdispersion:
    """Fit one model to a scorer's rows, and measure it."""
    kind, frame = scorer.kind, scorer.rows.in_memory("A glm")
    assert isinstance(kind, Glm)
    fit = kind.solver.fit(frame, blocks, scorer.intercept)
    law = kind.family.distribution
    constant = law.constant(frame.y, fit.mu, frame.prior_weights, frame.trials)
    # The fit's own statistic has the weights of the last iteration but one, as R's summary does.
    pearson = (frame.y - fit.mu) ** 2 / law.variance(fit.mu) @ frame.prior_weights
    df = frame.n - fit.linear.rank
    return Overdispersion(
        pearson=float(pearson / df) if df > 0 else np.nan,
        constant=constant if np.isfinite(constant) else None,
    )
