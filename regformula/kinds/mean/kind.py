"""What the kinds `lm` and `glm` share: their responses and their parameters."""

import numpy as np

from regformula.design.response import Response
from regformula.errors import DataError, listing, warn
from regformula.frames.screening import screen_text
from regformula.kinds.mean.loss import loss_of
from regformula.language.deparse import deparse
from regformula.language.survival import is_survival
from regformula.language.syntax import Expression, Name
from regformula.language.values import Categories, Matrix, Value, array_of, numbers
from regformula.numerics.families import Family
from regformula.protocols.estimates import INTERCEPT, Parameter, plain_slopes
from regformula.protocols.kind import Kind
from regformula.protocols.nested_tests import Test

_INTERCEPT = Parameter(None, INTERCEPT)


class MeanKind(Kind):
    family: Family
    options: tuple[str, ...] = ("family",)
    prediction_types = ("link", "response", "terms")
    r_deletes_columns = True

    def __init__(self, family: Family) -> None:
        self.family, self.loss = family, loss_of(family)
        self.has_likelihood = not family.quasi
        self.has_one_peak = family.concave
        self.has_sums_of_squares = family.linear
        self.estimates_dispersion = not family.fixed_dispersion
        self.n_dispersions = int(family.quasi or family.distribution.has_dispersion)
        self.r_profiles_dispersion = family.normal

    def parameters(self, width: int, intercept: bool, classes: tuple[str, ...]) -> list[Parameter]:
        return [_INTERCEPT, *plain_slopes(width)] if intercept else [*plain_slopes(width)]

    def check_test(self, test: Test) -> None:
        if test.has_residual_df and not self.estimates_dispersion:
            family = self.family
            warn(
                f"The {family.name} family has no dispersion to estimate, and the F test assumes "
                f"the {family.quasi_name} family. Use test='Chisq'."
            )

    def check_type(self, value: Value, node: Expression, library: str) -> None:
        if isinstance(value, np.ndarray):
            return
        label, has_trials = deparse(node), self.family.distribution.has_trials
        if is_survival(value):
            raise DataError(f"The response {label!r} is a time to an event. Fit it with coxph().")
        if isinstance(value, Categories) and not has_trials:
            if value.is_text and isinstance(node, Name):
                screen_text(label, node.name, value.levels, value.counts(), library)
            raise DataError(
                f"The response {label!r} holds labels, such as {listing(value.levels[:3])}, not "
                "numbers. For two outcomes, use glm(..., family='binomial'); for more, multinom()."
            )
        if isinstance(value, Matrix) and len(value.names) > (2 if has_trials else 1):
            raise DataError(
                f"The response {label!r} has {len(value.names)} columns. Fit one response at a "
                "time; only a binomial glm takes cbind(successes, failures)."
            )

    def check_classes(self, label: str, classes: tuple[str, ...]) -> None:
        """Refuse more than two outcomes, of which R would model the first against the rest."""
        if len(classes) != 2:
            raise DataError(
                f"A binomial response needs two levels, and {label!r} has {len(classes)}: "
                f"{listing(classes)}. To model one of them, write I({label} == {classes[-1]!r})."
                " For all, use multinom() or polr()."
            )

    def read(self, value: Value, label: str, classes: tuple[str, ...]) -> Response:
        if isinstance(value, Categories):
            return Response(value.by_level([level == classes[1] for level in value.levels]))
        if not (isinstance(value, Matrix) and len(value.names) == 2):
            return Response(numbers(value))
        if np.any(value.values < 0):
            raise DataError(
                f"{label} has a negative count. Its columns are successes and failures, "
                "not successes and totals."
            )
        trials = value.values.sum(axis=0)
        return Response(value.values[0] / np.where(trials == 0, 1, trials), trials)

    def rows_with_data(self, value: Value) -> np.ndarray | None:
        is_counts = isinstance(value, Matrix) and len(value.names) == 2
        return np.asarray(array_of(value).any(axis=0)) if is_counts else None
