"""`lm`: least squares, from one triangle of the rows."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, Self, cast

from regformula.boundary import public
from regformula.design.design import Design
from regformula.design.rows import NaAction
from regformula.frames.caller import Env
from regformula.kinds.anova_tables import VARIANCE, between_models
from regformula.kinds.glm.kind import Glm
from regformula.kinds.linear.fit import LinearFit
from regformula.kinds.mean.estimates import SquaresEstimates
from regformula.kinds.mean.kind import MeanKind
from regformula.kinds.mean.squares import SquaresScorer
from regformula.language.terms import FormulaLike
from regformula.models.fitting import Contrasts, fit_formula
from regformula.models.model import Model
from regformula.numerics.families import GAUSSIAN, as_family
from regformula.numerics.least_squares import least_squares
from regformula.numerics.refine import WORTH_REFINING, refine
from regformula.protocols.kind import NO_DATA, Fit, Kind, Stored
from regformula.protocols.nested_tests import AnovaTest, F
from regformula.protocols.record import Record
from regformula.protocols.scorer import Blocks, Folds, Scorer
from regformula.protocols.traits import DefaultTests, Headings
from regformula.tables.table import Table


class Linear(MeanKind):
    function, description = "lm", "a linear model"
    tests = DefaultTests(nested=F, marginal=F, wald=F, p_rule=F)
    headings = Headings(change="Sum of Sq", deviance="RSS", likelihood_ratio=None)
    residual_types = ("response", "deviance", "pearson", "working", "partial")
    r_takes_scale = coeftest_uses_t = has_leverages = True
    cluster_type: Literal["HC0", "HC1"] = "HC1"
    fit_class = LinearFit

    def __init__(self) -> None:
        super().__init__(GAUSSIAN)

    def changed(self, **options: Any) -> Kind:
        return Glm(as_family(options["family"]))

    @property
    def settings(self) -> dict[str, Any]:
        return {}

    @classmethod
    def of_settings(cls, settings: Record) -> Self:
        return cls()

    def restored(self, stored: Stored) -> Fit:
        estimates = SquaresEstimates.restored(stored, GAUSSIAN)
        return self.fit_class(self, stored.recipe, estimates, stored.remembered, NO_DATA)

    def shared_with(self, other: Kind) -> Kind | None:
        # A gaussian glm's AIC has a constant that an lm's lacks. Beside an lm it goes without.
        return self if other.family == self.family else None

    def check_partitioned(self) -> None:
        """Take them, since triangles merge."""

    def fit(self, design: Design, scorer: Scorer | None = None) -> LinearFit:
        rows, blocks = design.rows, design.blocks
        known = scorer.triangle_of(blocks) if isinstance(scorer, SquaresScorer) else None
        triangle = known or rows.triangle(blocks)
        solution = least_squares(triangle, design.formula.intercept)
        if not triangle.from_gram and solution.inflation > WORTH_REFINING:
            solution = refine(solution, partial(rows.over_chunks, blocks))
        estimates = SquaresEstimates.of_triangle(solution, triangle)
        return self.fit_class(self, design.recipe, estimates, design, triangle)

    def scorer(
        self,
        design: Design,
        scope: Blocks,
        *,
        folds: Folds | None = None,
        press: bool = False,
        fit: Fit | None = None,
    ) -> Scorer:
        known = None
        if isinstance(fit, LinearFit) and fit.design.rows is design.rows:
            known = fit.recipe.blocks, fit.triangle
        return SquaresScorer(self, design, scope, folds, press=press, known=known)

    def anova(self, fits: Sequence[Fit], test: AnovaTest | None) -> Table:
        if len(fits) > 1:
            return between_models(fits, test, VARIANCE)
        return cast(LinearFit, fits[0]).sums_of_squares()


LINEAR = Linear()


@public
def lm(
    formula: FormulaLike,
    data: Any = None,
    *,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    contrasts: Contrasts = None,
    na_action: NaAction = "na.omit",
    env: Env = None,
) -> Model:
    """Fit a linear model by least squares.

    Parameters
    ----------
    formula : str or formulaic.Formula
        An R formula, such as `"log(y) ~ x * a"`.
    data : DataFrame or dict
        A pandas, polars, Arrow or Dask table, or a dict of columns. Rows with a missing value in
        a variable of the formula are left out.
    weights, subset, offset : array or str, optional
        One value per row, or an R expression such as `"1/disp"`. A Series is aligned by index.
    contrasts : dict, optional
        A contrast's name or matrix by factor, as in `{"a": "contr.sum"}`.
    na_action : {"na.omit", "na.fail", "na.exclude"}
        Whether incomplete rows are dropped, are an error, or are dropped and get NaN among the
        residuals, the fitted values and other values by row.
    env : dict, optional
        The variables and functions that the text may mention, in place of the calling code's.

    Examples
    --------
    >>> lm("mpg ~ wt + hp", mtcars)
    <BLANKLINE>
    Call:
    lm(formula = mpg ~ wt + hp, data = mtcars)
    <BLANKLINE>
    Coefficients:
    (Intercept)           wt           hp
       37.22727     -3.87783     -0.03177
    <BLANKLINE>
    """
    arguments = {"weights": weights, "subset": subset, "offset": offset, "contrasts": contrasts}
    return Model(fit_formula(LINEAR, formula, data, env, na_action=na_action, **arguments))
