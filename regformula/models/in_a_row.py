"""The models that `lrtest` and `waldtest` set against each other, as lmtest lets them be named."""

from collections.abc import Sequence
from dataclasses import replace

from regformula.errors import ArgumentError, listing, suggestion
from regformula.language.algebra import Expansion
from regformula.language.syntax import parse
from regformula.models.common_rows import on_common_rows, refit
from regformula.models.fitting import update
from regformula.models.model import Model, fit_of, fits_of


def models_in_a_row(given: Sequence[Model | str | list[str]], function: str) -> list[Model]:
    """Read each text as a change to the model before. One model alone gets its null model."""
    fits_of(given[:1], function)
    models: list[Model] = []
    for each in given:
        if isinstance(each, str | list):
            each = _changed(models[-1], each)
        fit_of(each, function)
        models.append(each)
    if len(models) == 1:
        fit = models[0]._fit
        null = fit.recipe.formula.rewritten([(label,) for label in fit.recipe.strata])
        models.append(refit(models[0], replace(fit.design, formula=null)))
    return models


def _changed(model: Model, change: str | list[str]) -> Model:
    """Apply a formula, or drop some terms, and keep to the model's rows."""
    if not (isinstance(change, str) and "~" in change):
        names = [change] if isinstance(change, str) else list(map(str, change))
        change = " - ".join([". ~ .", *(_term(model, name) for name in names)])
    return on_common_rows([model, update(model, change)])[1]


def _term(model: Model, name: str) -> str:
    """Find a term, however it is spaced or ordered."""
    formula = model._fit.recipe.formula
    if name in formula.labels:
        return name
    wanted = [frozenset(term) for term in Expansion(parse(name)).terms]
    for label, term in zip(formula.labels, formula.terms):
        if wanted == [frozenset(term)]:
            return label
    raise ArgumentError(
        f"The model has no term {name!r}.{suggestion(name, model.terms)} "
        f"Name one of {listing(model.terms)}, or write a formula such as '. ~ . - x'."
    )
