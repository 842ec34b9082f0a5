"""The held-out loss of negative binomial models, each under its own theta."""

import numpy as np

from regformula.design.rows import Frame
from regformula.kinds.mean.loss import MeanLoss
from regformula.kinds.negative_binomial.likelihood import CountLikelihood, CountLink
from regformula.numerics.arrays import Numbers
from regformula.numerics.error_distributions import NegativeBinomial
from regformula.numerics.families import poisson
from regformula.numerics.saturated_counts import perfect_fit
from regformula.protocols.loss import HeldOut

# Stands for the Poisson limit.
_LARGEST_THETA = 1e15


class CountLoss(MeanLoss):
    """Its deviance is -2 log L, as each model has its own theta."""

    def __init__(self, link: CountLink) -> None:
        super().__init__(poisson(link))
        self._link = link

    def deviances(
        self, rows: Frame, eta: np.ndarray, mu: np.ndarray, ancillary: np.ndarray
    ) -> Numbers:
        return (
            -2
            * CountLikelihood(rows.y, rows.prior_weights, self._link)
            .at(eta, ancillary**-0.5)
            .log_likelihood
        )

    def by_row(self, part: HeldOut) -> Numbers:
        y, thetas = part.rows.y, np.minimum(part.predictor.ancillary[:, 0], _LARGEST_THETA)
        counts, inverse = np.unique(y, return_inverse=True)
        losses = [
            NegativeBinomial(theta).unit_deviance(y, mu) - 2 * perfect_fit(counts, theta)[inverse]
            for mu, theta in zip(self._means(part), thetas)
        ]
        return part.rows.prior_weights * np.array(losses)
