"""Finds the search behind whatever the user passes as a selected model."""

from regformula.errors import ModelError
from regformula.models.model import Model, check_model
from regformula.selection.report import Selection
from regformula.selection.search import Search


def chosen_model(selected: object, function: str) -> Model:
    return selected.best if isinstance(selected, Selection) else check_model(selected, function)


def search_behind(model: Model, function: str) -> Search:
    if model.origin is None:
        raise ModelError(
            f"{function}() repeats the search that chose a model, and no search chose this one. "
            "Pass the result of step(), select() or best_subsets(), before any update()."
        )
    return model.origin
