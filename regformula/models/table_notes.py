"""The lines under a coefficient table: how to read it, and what to beware of."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from regformula.models.table_column import ModelColumn
from regformula.models.table_statistics import Statistic
from regformula.protocols.estimates import INTERCEPT

_MOST_NAMED = 8


def _which(chosen: Sequence[str], columns: Sequence[ModelColumn]) -> str:
    """Say which columns a remark is about, unless it is about all."""
    return "" if len(chosen) == len(columns) else f" in {', '.join(chosen)}"


def _each_with_its_columns(
    headings: Mapping[str, Sequence[str]], columns: Sequence[ModelColumn]
) -> str:
    return "; ".join(name + _which(own, columns) for name, own in headings.items())


def how_to_read(
    columns: Sequence[ModelColumn], level: float | None, measures: Iterable[Statistic]
) -> list[str]:
    by_covariance = defaultdict(list)
    for column in columns:
        estimates = column.model._fit.estimates
        # A Cox model with sampling weights has a robust covariance without being asked.
        name = estimates.covariance_name or ("robust" if estimates.robust else "model-based")
        by_covariance[name].append(column.heading)
    below = "Standard errors in parentheses"
    if level is not None:
        below = f"{100 * level:g}% confidence intervals in brackets"
    lines = [f"{below}. Covariance: {_each_with_its_columns(by_covariance, columns)}."]
    saved = [column.heading for column in columns if not column.model._fit.has_rows]
    if saved and level is not None:
        lines.append(
            f"The intervals{_which(saved, columns)} are Wald's, as a saved model has no rows."
        )
    if ratios := [column.heading for column in columns if column.is_exponentiated]:
        errors = ", with standard errors by the delta method" if level is None else ""
        lines.append(f"Estimates{_which(ratios, columns)} are exponentiated{errors}.")
    for column in columns:
        if any(parameter.outcome is not None for parameter in column.model._fit.parameters):
            baseline = column.model._fit.recipe.encoding.classes[0]
            lines.append(f"The baseline class{_which([column.heading], columns)} is {baseline}.")
    lines += _differing_baselines(columns)
    if criteria := [each.title for each in measures if each.name in ("aic", "aicc", "bic")]:
        *others, last = criteria
        subject = f"{', '.join(others)} and {last} are" if others else f"{last} is"
        lines.append(f"{subject} on the scale of AIC().")
    return lines


def caveats(columns: Sequence[ModelColumn], *, has_stars: bool) -> list[str]:
    lines = []
    by_term = defaultdict(list)
    for column in columns:
        for name in dict.fromkeys(column.omitted.values()):
            by_term[name].append(column.heading)
    by_term.pop(INTERCEPT, None)
    if by_term:
        shown = [name + _which(own, columns) for name, own in by_term.items()]
        more = f"; and {len(shown) - _MOST_NAMED} more" if len(shown) > _MOST_NAMED else ""
        lines.append(f"Not shown: {'; '.join(shown[:_MOST_NAMED])}{more}.")
    if any(column.numbers["estimate"].isna().any() for column in columns):
        lines.append("NA marks a coefficient that is aliased with earlier ones.")
    if selected := [column.heading for column in columns if column.model._origin is not None]:
        what = "stars" if has_stars else "errors"
        lines.append(
            f"Note: A search chose the terms{_which(selected, columns)}, "
            f"so the {what} are optimistic."
        )
    return lines + _problems(columns)


def _problems(columns: Sequence[ModelColumn]) -> list[str]:
    """Repeat the warnings of the fits, since an infinite estimate can look precise in a table."""
    by_problem = defaultdict(list)
    for column in columns:
        fit = column.model._fit
        for problem in fit.problems() if fit.has_rows else fit.remembered.warnings:
            by_problem[problem].append(column.heading)
    return [f"Warning{_which(own, columns)}: {problem}" for problem, own in by_problem.items()]


def _baselines(column: ModelColumn) -> dict[str, str]:
    """Give, for each factor that is shown, the level that its coefficients are set against."""
    fit = column.model._fit
    recipe = fit.recipe
    shown = {each.column for i, each in enumerate(fit.parameters) if i not in column.omitted}
    baselines = {}
    for block, own in zip(recipe.blocks, recipe.ranges):
        for name in () if shown.isdisjoint(own) else block.term:
            coding = recipe.encoding.codings[name]
            suffixes = coding.suffixes(indicators=name in block.indicators)
            without_column = set(coding.names).difference(suffixes)
            if coding.contrast is not None and len(without_column) == 1:
                baselines[name] = without_column.pop()
    return baselines


def _differing_baselines(columns: Sequence[ModelColumn]) -> list[str]:
    """Own up to rows that have one name, and in different columns different meanings."""
    by_factor: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for column in columns:
        for name, level in _baselines(column).items():
            by_factor[name].setdefault(level, []).append(column.heading)
    return [
        f"The baseline of {name} is {_each_with_its_columns(by_level, columns)}."
        for name, by_level in by_factor.items()
        if len(by_level) > 1
    ]
