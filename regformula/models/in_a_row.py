"""The models that `lrtest` and `waldtest` set against each other, as lmtest lets them be named."""

from collections.abc import Sequence
from dataclasses import replace

from regformula.errors import ArgumentError, listing, suggestion
from regformula.models.common_rows import on_common_rows, refit
from regformula.models.fitting import update
from regformula.models.model import Model, fit_of, fits_of


def models_in_a_row(given: Sequence[Model | str], function: str) -> list[Model]:
    """Read each text as a change to the model before. One model alone gets its null model."""
    fits_of(given[:1], function)
    models: list[Model] = []
    for each in given:
        if isinstance(each, str):
            each = _changed(models[-1], each)
        fit_of(each, function)
        models.append(each)
    if len(models) == 1:
        fit = models[0]._fit
        null = fit.recipe.formula.rewritten([(label,) for label in fit.recipe.strata])
        models.append(refit(models[0], replace(fit.design, formula=null)))
    return models


def _changed(model: Model, text: str) -> Model:
    """Apply a formula, or drop a term, and keep to the model's rows."""
    if "~" not in text:
        if text not in model.terms:
            raise ArgumentError(
                f"The model has no term {text!r}.{suggestion(text, model.terms)} "
                f"Name one of {listing(model.terms)}, or write a formula such as '. ~ . - x'."
            )
        text = f". ~ . - {text}"
    return on_common_rows([model, update(model, text)])[1]
