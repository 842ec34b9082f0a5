"""`lm`, `glm` and `update`."""

from dataclasses import replace
from typing import Any

from regformula.boundary import public
from regformula.errors import ArgumentError, listing, suggestion
from regformula.formulas.binding import check_contrasts
from regformula.formulas.caller import name_of
from regformula.formulas.design import VECTORS, Design, new_inputs, read_source, with_arguments
from regformula.formulas.frame import Inputs
from regformula.formulas.source import Source
from regformula.formulas.syntax import Name
from regformula.formulas.terms import edit_formula, read_formula
from regformula.models.health import warn_of_problems
from regformula.models.model import Model, check_model
from regformula.numerics.factor import Factor
from regformula.numerics.families import Family, as_family
from regformula.numerics.irls import irls
from regformula.numerics.least_squares import least_squares
from regformula.numerics.refine import WORTH_REFINING, refine


def fit_design(design: Design, factor: Factor | None = None) -> Model:
    """Fit a design, from its factor if that is at hand. Gives no warnings."""
    if design.family is not None:
        result = irls(design.problem())
        return Model(design, result.linear, glm=result)
    factor = factor or design.rows.factor(design.blocks)
    linear = least_squares(factor, design.formula.intercept)
    if not factor.from_gram and linear.inflation > WORTH_REFINING:
        linear = refine(linear, lambda function: design.rows.over_blocks(design.blocks, function))
    return Model(design, linear, factor)


def read_design(formula: Any, data: Any, family: Family | None, **arguments: Any) -> Design:
    """Read the arguments that describe a model."""
    if not isinstance(formula, str) and isinstance(data, str):
        raise ArgumentError("The formula comes first and the data second: lm('y ~ x', data).")
    source = read_source(data, formula)
    inputs = new_inputs(source, data, family, **arguments)
    design = Design.of(read_formula(formula, source.names), inputs)
    check_contrasts(inputs.contrasts, design.rows.recipe.codings)
    return design


@public
def lm(
    formula: str,
    data: Any = None,
    *,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    contrasts: dict[str, Any] | None = None,
) -> Model:
    """Fit a linear model by least squares.

    Parameters
    ----------
    formula : str
        An R formula, such as `"log(y) ~ x * a"`.
    data : DataFrame or dict
        A pandas, polars, Arrow or Dask table, or a dict of columns. Rows with a missing value in
        a variable of the formula are left out.
    weights, subset, offset : array or str, optional
        One value per row, or an R expression such as `"1/disp"`. A Series is aligned by index.
    contrasts : dict, optional
        A contrast's name or matrix by factor, as in `{"a": "contr.sum"}`.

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
    design = read_design(
        formula, data, None, weights=weights, subset=subset, offset=offset, contrasts=contrasts
    )
    return warn_of_problems(fit_design(design))


@public
def glm(
    formula: str,
    data: Any = None,
    family: Any = "gaussian",
    *,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    contrasts: dict[str, Any] | None = None,
) -> Model:
    """Fit a generalized linear model.

    Parameters
    ----------
    formula, data, weights, subset, offset, contrasts
        As for `lm`. A binomial response is 0/1, logical, two labels (the second is the event),
        a proportion with the trials as `weights`, or `cbind(successes, failures)`.
    family : str or Family
        `gaussian`, `binomial`, `poisson`, `Gamma`, `inverse_gaussian`, `quasibinomial` or
        `quasipoisson`, by name or as `binomial(link="probit")`.

    Examples
    --------
    >>> glm("am ~ wt", mtcars, "binomial").coef.round(3).to_dict()
    {'(Intercept)': 12.04, 'wt': -4.024}
    """
    if isinstance(data, str | Family) or callable(data):
        raise ArgumentError("The data come before the family: glm('y ~ x', data, 'binomial').")
    design = read_design(
        formula,
        data,
        as_family(family),
        weights=weights,
        subset=subset,
        offset=offset,
        contrasts=contrasts,
    )
    return warn_of_problems(fit_design(design))


@public
def update(fit: Model, formula: str | None = None, **changes: Any) -> Model:
    """Refit a model with a changed formula or other arguments.

    Parameters
    ----------
    fit : Model
    formula : str, optional
        A dot stands for what was on that side, as in `"log(.) ~ . - x"`.
    **changes
        New `data`, `weights`, `subset`, `offset`, `contrasts` or `family`.

    Examples
    --------
    >>> update(lm("mpg ~ wt * hp", mtcars), ". ~ . - wt:hp + qsec").formula
    'mpg ~ wt + hp + qsec'
    """
    old = check_model(fit, "update").design
    known = ["data", "family", *VECTORS, "contrasts"]
    for name in changes.keys() - known:
        raise ArgumentError(
            f"update() cannot change `{name}`.{suggestion(name, known)} "
            f"It takes {listing(known, 9)}."
        )
    inputs = old.inputs
    if "data" in changes:
        inputs = _on_other_data(inputs, changes.pop("data"), changes)
    if "family" in changes:
        inputs = replace(inputs, family=as_family(changes.pop("family")))
    inputs = with_arguments(inputs, changes)
    new = old.formula if formula is None else edit_formula(old.formula, formula).simplified()
    design = Design.of(new, inputs)
    if "contrasts" in changes:
        check_contrasts(inputs.contrasts, design.rows.recipe.codings)
    return warn_of_problems(fit_design(design))


def _on_other_data(inputs: Inputs, data: Any, changes: dict[str, Any]) -> Inputs:
    if inputs.holdouts and "subset" not in changes:
        raise ArgumentError(
            "The model keeps to the training part of its old rows. "
            "Give subset=None with the new `data`."
        )
    for name in VECTORS:
        if getattr(inputs, name) == Name(f"({name})") and name not in changes:
            raise ArgumentError(
                f"`{name}` was an array for the old rows. Give it again with the new `data`."
            )
    source = Source(data)
    captured = {name: value for name, value in inputs.portable().items() if name not in source}
    return replace(
        inputs, source=source, captured=captured, data_name=name_of(data, "data"), also_complete=()
    )
