"""`read_model`: a saved model, which predicts and has no rows."""

from collections.abc import Mapping

from regformula.boundary import public
from regformula.errors import ArgumentError, DataError, Unusable
from regformula.frames.caller import Env
from regformula.kinds.cox.kind import Cox, CoxModel
from regformula.kinds.glm.kind import Glm
from regformula.kinds.linear.aov import Aov
from regformula.kinds.linear.kind import Linear
from regformula.kinds.multinomial import Multinomial, MultinomialModel
from regformula.kinds.negative_binomial.kind import NegativeBinomial, NegativeBinomialModel
from regformula.kinds.ordinal import Ordinal, OrdinalModel
from regformula.models.model import Model
from regformula.protocols.kind import Kind
from regformula.protocols.record import Damaged, Record
from regformula.selection.search import Origin
from regformula.storage.estimates import read_estimates
from regformula.storage.expressions import MissingFunction
from regformula.storage.file import PathLike, as_path, read_file
from regformula.storage.recipes import read_recipe

_KINDS: dict[type[Kind], type[Model]] = {
    Linear: Model,
    Aov: Model,
    Glm: Model,
    NegativeBinomial: NegativeBinomialModel,
    Ordinal: OrdinalModel,
    Multinomial: MultinomialModel,
    Cox: CoxModel,
}


@public
def read_model(path: PathLike, env: Env = None) -> Model:
    """Read a model that `fit.save(path)` wrote, in this version or an earlier one.

    The model predicts new rows, with intervals, and gives its coefficients and their Wald tests.
    It has no rows, and what needs them says so. Reading runs no code.

    Parameters
    ----------
    path : str or Path
    env : dict, optional
        By name, any functions of your own that the formula calls. They must be those of the fit.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     lm("mpg ~ poly(wt, 2)", mtcars).save(f"{folder}/mpg.json")
    ...     saved = read_model(f"{folder}/mpg.json")
    >>> predict(saved, {"wt": [3]}, interval="confidence").round(2)
         fit    lwr    upr
    0  20.33  19.19  21.47
    """
    file = as_path(path)
    if not isinstance(env, Mapping | None):
        raise ArgumentError(f"`env` is a dict of functions, not {type(env).__name__}.")
    try:
        return _model(read_file(file), env or {})
    except (Damaged, RecursionError) as problem:
        raise DataError(
            f"The saved model {str(file)!r} is damaged: {problem!s:.300}. "
            "Restore the file from a copy, or save the model again."
        ) from None


def _model(record: Record, env: Mapping[str, object]) -> Model:
    name = record.text("kind")
    if (of_kind := next((each for each in _KINDS if each.function == name), None)) is None:
        raise Damaged(f"{name!r:.40} is not a kind of model")
    try:
        kind = of_kind.of_settings(record.record("options"))
        recipe = read_recipe(record.record("recipe"), kind, env)
        fit = kind.restored(read_estimates(record.record("estimates"), kind, recipe))
    except MissingFunction:
        raise
    except (TypeError, ValueError, OverflowError, NotImplementedError, Unusable) as error:
        # A part has the right form, and a value that the thing it describes cannot have.
        raise Damaged(str(error).rstrip(".")) from None
    return _KINDS[of_kind](fit, Origin(None) if record.flag("selected") else None)
