"""The estimates that come of a maximum, in the units of the data."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from regformula.kinds.likelihood.maximum import Maximum
from regformula.numerics.arrays import Numbers
from regformula.protocols.estimates import Estimates
from regformula.protocols.kind import Stored
from regformula.protocols.nested_tests import Dispersion


@dataclass(frozen=True, eq=False)
class LikelihoodEstimates(Estimates):
    """Its parameters are each predictor's coefficients, and then the ancillary ones."""

    _values: np.ndarray
    _root: np.ndarray

    @classmethod
    def of(cls, maximum: Maximum, nobs: float, **more: Any) -> Self:
        span, (constant, slopes, ancillary) = maximum.span, maximum.coefficients
        has_constant = maximum.root.shape[-2] > len(span.kept)
        values = np.concatenate([np.asarray(constant)[..., None], slopes], axis=-1)
        values[..., 1 + span.aliased] = np.nan
        values = values if has_constant else values[..., 1:]
        root = np.full((*values.shape, maximum.rank), np.nan)
        root[..., span.estimable if has_constant else span.kept, :] = maximum.root
        own_root = maximum.optimum.root[maximum.rank - len(maximum.start.own) :]
        root_of_shift = span.center[span.kept] @ maximum.slope_root
        ancillary_root = ancillary.by_own @ own_root
        if len(ancillary.values):
            ancillary_root += np.outer(ancillary.by_shift, root_of_shift)
        fields: dict[str, Any] = {
            "span": span,
            "level": constant + slopes @ span.center,
            "slopes": slopes,
            "ancillary": ancillary.values,
            "nobs": nobs,
            "rank": maximum.rank,
            "root_deviance": float(np.sqrt(maximum.deviance)),
            "log_likelihood": maximum.optimum.log_likelihood,
            "dispersion": Dispersion(1.0),
            "n_parameters": maximum.rank,
            "_values": np.append(values, ancillary.values),
            "_root": np.concatenate([root.reshape(values.size, maximum.rank), ancillary_root]),
        }
        return cls(**fields | more)

    @classmethod
    def restored(cls, stored: Stored, n_ancillary: int = 0, **more: Any) -> Self:
        ancillary = stored.values[len(stored.values) - n_ancillary :]
        return cls(
            **stored.fields, **more, ancillary=ancillary, _values=stored.values, _root=stored.root
        )

    @property
    def deviance(self) -> float:
        return 0.0 - 2 * self.log_likelihood

    @property
    def values(self) -> np.ndarray:
        return self._values

    @property
    def root(self) -> np.ndarray:
        return self._root

    def predictor_errors(self, X: np.ndarray) -> Numbers:
        return self.errors_of(self.span.kept, X[self.span.kept])
