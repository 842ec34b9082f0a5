"""Writes a fit's kind, recipe and estimates, which are all that prediction needs."""

from regformula.protocols.kind import Fit
from regformula.storage.estimates import written_estimates
from regformula.storage.file import PathLike, check_size, write_file
from regformula.storage.recipes import written_recipe


def save_fit(fit: Fit, path: PathLike, *, is_selected: bool) -> None:
    check_size(len(fit.names) * fit.estimates.rank)
    model = {
        "formula": str(fit.recipe.formula),
        "kind": fit.kind.function,
        "options": fit.kind.settings,
        "selected": is_selected,
        "recipe": written_recipe(fit.recipe),
        "estimates": written_estimates(fit),
    }
    write_file(path, model)
