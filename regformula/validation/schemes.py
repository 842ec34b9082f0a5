"""Ways to hold rows out: `kfold`, `holdout`, `folds` and `bootstrap`."""

import numbers
from typing import Any

import numpy as np

from regformula.boundary import public
from regformula.errors import ArgumentError, number_in, whole_number
from regformula.validation.external import External, SklearnSplitter, is_splitter
from regformula.validation.labelling import Labelled, Shuffled
from regformula.validation.resampling import Bootstrap, no_folds
from regformula.validation.scheme import Scheme

type SchemeLike = Scheme | SklearnSplitter


@public
def kfold(
    k: int = 10, seed: int = 12345, *, repeats: int = 1, groups: Any = None, stratify: bool = False
) -> Scheme:
    """Hold out each of `k` random folds in turn. Their sizes differ by at most 1.

    Parameters
    ----------
    k : int
        From 2 up. More folds than rows means one row each.
    seed : int
        Alone fixes the split.
    repeats : int
        Pools this many different splits.
    groups : array or column name, optional
        Rows of one group stay in one fold, and the folds' counts of groups differ by at most 1.
    stratify : bool
        Gives each fold its share of each class of the response, of a Cox model's events, or of
        each band of a numeric response. Groups are classed by their mean response.

    Examples
    --------
    >>> kfold(5, repeats=3, stratify=True)
    5-fold, stratified, 3 repeats, seed 12345
    """
    return Shuffled(
        k=whole_number("k", k, 2),
        seed=whole_number("seed", seed, 0),
        repeats=whole_number("repeats", repeats, 1),
        groups=groups,
        stratify=_check_stratify(stratify),
    )


@public
def holdout(percent: float = 30, seed: int = 12345, *, stratify: bool = False) -> Scheme:
    """Hold out a random 5 to 90 percent of the rows. A search then fits on the rest alone.

    Parameters
    ----------
    percent : float
    seed, stratify
        As for `kfold`.

    Examples
    --------
    >>> holdout(25, seed=1)
    25% holdout, seed 1
    """
    return Shuffled(
        percent=number_in("percent", percent, 5, 90),
        seed=whole_number("seed", seed, 0),
        stratify=_check_stratify(stratify),
    )


def _check_stratify(stratify: object) -> bool:
    if not isinstance(stratify, bool | np.bool):
        raise ArgumentError(
            "`stratify` is True or False, and goes by the model's response. To balance something "
            "else, work out each row's fold and pass those to folds(labels)."
        )
    return bool(stratify)


@public
def folds(labels: Any, *, groups: Any = None) -> Scheme:
    """Hold out the rows of each label in turn, or each test set of a scikit-learn splitter.

    Parameters
    ----------
    labels : array, column name or splitter
        One value for each row. A splitter that needs no groups is a scheme by itself too.
    groups : array or column name, optional
        For a splitter such as `GroupKFold`. Standard errors then go by group.

    Examples
    --------
    >>> round(validate(lm("mpg ~ wt", mtcars), folds("cyl")).rmse, 2)
    4.55
    """
    if is_splitter(labels):
        return External(splitter=labels, groups=groups)
    if labels is None or isinstance(labels, type):
        raise ArgumentError(
            "`labels` needs a value for each row, a column's name, or a splitter such as KFold(5)."
        )
    if groups is not None:
        raise ArgumentError(
            "`groups` is for a scikit-learn splitter. To keep groups together in random folds, "
            "write kfold(groups=...)."
        )
    return Labelled(groups=labels)


@public
def bootstrap(n_boot: int = 200, seed: int = 12345, *, groups: Any = None) -> Scheme:
    """Have `validate` correct a model's apparent measures for their optimism, as Harrell does.

    The model is made again on each resample, with its search and its knots. Its optimism is how
    much better it does there than on the original rows.

    Parameters
    ----------
    n_boot : int
        How many resamples to draw, with replacement.
    seed : int
        Alone fixes the resamples.
    groups : array or column name, optional
        Whole groups are drawn.

    Examples
    --------
    >>> result = validate(lm("mpg ~ wt + hp + qsec", mtcars), bootstrap(50))
    >>> bool(result.r2_pred < result.apparent["r2_pred"])
    True
    """
    return Bootstrap(
        repeats=whole_number("n_boot", n_boot, 2), seed=whole_number("seed", seed, 0), groups=groups
    )


def check_scheme(validation: object) -> Scheme | None:
    """Read a scheme that makes folds."""
    if isinstance(validation, Bootstrap):
        raise no_folds()
    if validation is None or isinstance(validation, Scheme):
        return validation
    if is_splitter(validation):
        return External(splitter=validation)
    meant = ""
    if isinstance(validation, numbers.Integral) and int(validation) > 1:
        meant = f" For that many folds, write kfold({validation})."
    elif isinstance(validation, float) and 0.05 <= validation <= 0.9:
        meant = f" For that share, write holdout({100 * validation:g})."
    elif isinstance(validation, str):
        meant = f" For the labels in a column, write folds({validation!r})."
    elif any(validation is maker for maker in (kfold, holdout, folds, bootstrap)) or (
        isinstance(validation, type) and hasattr(validation, "get_n_splits")
    ):
        meant = " Call it, with parentheses."
    raise ArgumentError(
        "A validation scheme is kfold(...), holdout(...), folds(...) or a scikit-learn splitter, "
        f"not {validation!r:.60}.{meant}"
    )
