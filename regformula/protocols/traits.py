"""The facts about a kind of model that searches and tables go by."""

from abc import abstractmethod
from typing import Literal, NamedTuple

from regformula.design.design import Design
from regformula.design.response import ResponseReader
from regformula.design.rows import Rows
from regformula.protocols.estimates import Parameter
from regformula.protocols.loss import Loss
from regformula.protocols.nested_tests import LIKELIHOOD_RATIO, Test


class DefaultTests(NamedTuple):
    """The test that each use makes unless the user names one."""

    nested: Test = LIKELIHOOD_RATIO  # `anova`, and the rows of a report
    marginal: Test = LIKELIHOOD_RATIO  # `Anova` and `linearHypothesis`
    wald: Test = LIKELIHOOD_RATIO  # `waldtest`
    p_rule: Test = LIKELIHOOD_RATIO


class Headings(NamedTuple):
    """What R's `drop1` and `step` call their columns. None is a column that they leave out."""

    change: str | None = None
    deviance: str | None = None
    likelihood_ratio: str | None = "LRT"


class Traits(ResponseReader):
    """The defaults suit a model that has a plain likelihood."""

    # Names the kind in a message, after "for", and in the header of a report.
    description: str
    header: tuple[str, ...] = ()

    loss: Loss
    tests = DefaultTests()
    headings = Headings()
    # What `predict` and `residuals` take as `type`. The first is the default.
    prediction_types: tuple[str, ...]
    residual_types: tuple[str, ...] = ()

    has_likelihood = True
    # With one peak, a model's fit is a sure bound on the fits of the models within it.
    has_one_peak = True
    # Whether errors add to the mean with one variance, as R-squared, Cp and PRESS assume.
    has_sums_of_squares = False
    estimates_dispersion = False
    # Whether its estimates solve a weighted least-squares problem, whose rows have leverages.
    has_leverages = False
    # The parameters that its likelihood has beyond its rank, such as a variance or theta.
    n_dispersions = 0
    # What its n counts, as a report names it.
    observation_name = "observation"

    # R's habits in `drop1` and `step`: whether it deletes a term's columns instead of refitting,
    # takes the error variance as `scale`, and gives each model its own dispersion in a test.
    r_deletes_columns = False
    r_takes_scale = False
    r_profiles_dispersion = True
    # The habits of sandwich and lmtest: the default type of `vcovCL`, and t tests or z tests.
    cluster_type: Literal["HC0", "HC1"] = "HC0"
    coeftest_uses_t = False

    def observations(self, rows: Rows) -> float:
        """Give the n of BIC and AICc. It is an int if it is whole."""
        if not self.weights_are_counts:
            return rows.n
        total = float(sum(rows.map(lambda part: part.prior_weights.sum())))
        return int(total) if total.is_integer() else total

    @abstractmethod
    def parameters(self, width: int, intercept: bool, classes: tuple[str, ...]) -> list[Parameter]:
        """List the parameters of a model with so many columns."""

    @abstractmethod
    def check_test(self, test: Test) -> None:
        """Refuse a test that the user names, or warn of it, unless it suits."""

    def ratio_caveat(self, rows: Rows) -> str | None:
        """Say why likelihood ratio tests do not hold on some rows, if they do not."""
        return None

    def check_deviance(self, design: Design) -> None:
        """Refuse to search if deviances cannot rank the models of these rows."""

    def check_likelihood(self, design: Design, criterion: str) -> None:
        """Refuse to search by a criterion if no model of these rows has a likelihood."""
