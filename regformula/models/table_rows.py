"""Which row of a coefficient table each model's parameters go in, and what it is called."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from regformula.errors import ArgumentError, listing, suggestion
from regformula.models.estimate_rows import bare, names_by_place, names_meant
from regformula.protocols.kind import Fit
from regformula.tables.markup import one_line

type Omission = str | re.Pattern[str]


class Row(NamedTuple):
    """A row's identity. One model may give several columns one name, and `repeat` counts those."""

    is_coefficient: bool
    outcome: str | None
    has_column: bool
    name: str
    repeat: int = 0

    @property
    def label(self) -> str:
        return self.name if self.outcome is None else f"{self.outcome}:{self.name}"


def omitted_places(fits: Sequence[Fit], omit: Sequence[Omission]) -> list[dict[int, str]]:
    """Give for each model the parameters to leave out, each with the name to report it by."""
    names = [names_by_place(fit) for fit in fits]
    known = sorted({name for own in names for each in own for name in each})
    unwanted: set[str] = set()
    for each in omit:
        if isinstance(each, re.Pattern):
            found = set(filter(each.search, known))
        else:
            found = names_meant(each, known)
        if not found:
            raise ArgumentError(
                f"`omit` has {each!r}, which matches no coefficient or term of these models."
                f"{suggestion(str(each), known)} It takes names such as {listing(known, 3)}, "
                "or a pattern from re.compile()."
            )
        unwanted |= found
    return [
        {place: min(each & unwanted, key=len) for place, each in enumerate(own) if each & unwanted}
        for own in names
    ]


class _Part(NamedTuple):
    """What one variable adds to a coefficient's name: itself, and any level."""

    name: str
    variable: str


def _joined(parts: Iterable[_Part]) -> str:
    return ":".join(part.name for part in parts)


def _name_parts(fit: Fit) -> list[list[_Part]]:
    """Give each parameter's name without its class, in a part for each variable that interacts."""
    recipe = fit.recipe
    terms = [term for term, own in zip(recipe.formula.terms, recipe.ranges) for _ in own]
    names = []
    for parameter in fit.parameters:
        name = parameter.short_name(recipe.columns)
        variables = (name,) if parameter.column is None else terms[parameter.column]
        texts = name.split(":") if len(variables) > 1 else [name]
        # A level may have a colon of its own, and then an interaction's name stays whole.
        is_clear = len(texts) == len(variables) and all(map(str.startswith, texts, variables))
        names.append(list(map(_Part, texts, variables)) if is_clear else [_Part(name, name)])
    return names


class Labels:
    """What the user calls things. A name may be given without its backticks or spacing."""

    def __init__(self, labels: object) -> None:
        if not isinstance(labels, Mapping) or not all(isinstance(x, str) for x in labels.values()):
            raise ArgumentError("`labels` is a dict from names to text, such as {'wt': 'Weight'}.")
        self._labels = {bare(str(name)): one_line(text) for name, text in labels.items()}

    def __contains__(self, name: str) -> bool:
        return bare(name) in self._labels

    def of(self, name: str, default: str | None = None) -> str:
        return self._labels.get(bare(name), name if default is None else default)

    def of_part(self, part: _Part) -> str:
        """Give a level's own label, or else that of its factor with the level after it."""
        if part.name in self or part.variable not in self:
            return self.of(part.name)
        return f"{self.of(part.variable)} ({part.name.removeprefix(part.variable)})"

    def check(self, fits: Sequence[Fit], others: Iterable[str]) -> None:
        """Refuse labels of which none applies. `others` are the table's further names."""
        known = {*others, *(name for fit in fits for name in fit.names)}
        for parts in (parts for fit in fits for parts in _name_parts(fit)):
            known.update([_joined(parts)], *parts)
        if self._labels and not any(name in self for name in known):
            raise ArgumentError(
                f"`labels` names nothing in this table: {listing(self._labels)}."
                f"{suggestion(next(iter(self._labels)), known)} Its keys name coefficients or "
                "factors."
            )


def rows_by_place(fits: Sequence[Fit], labels: Labels) -> list[list[Row]]:
    """Give for each model the row of each parameter. Those that get one label share a row."""
    # `a:b` in one model is `b:a` in another.
    spellings: dict[tuple[str, ...], list[_Part]] = {}
    rows = []
    for fit in fits:
        own, seen = [], Counter[Row]()
        for parameter, full_name, parts in zip(fit.parameters, fit.names, _name_parts(fit)):
            if _joined(parts) not in labels:
                parts = spellings.setdefault(tuple(sorted(part.name for part in parts)), parts)
            name = labels.of(_joined(parts), ":".join(map(labels.of_part, parts)))
            row = Row(
                parameter.is_coefficient, parameter.outcome, parameter.column is not None, name
            )
            if full_name in labels:
                row = row._replace(outcome=None, name=labels.of(full_name))
            own.append(row._replace(repeat=seen[row]))
            seen[row] += 1
        rows.append(own)
    return rows


def in_order(rows: Iterable[Row]) -> list[Row]:
    """Keep the order of first appearance, by class, with constants first and thresholds last."""
    distinct = list(dict.fromkeys(rows))
    outcomes = list(dict.fromkeys([None, *(row.outcome for row in distinct)]))
    return sorted(
        distinct,
        key=lambda row: (not row.is_coefficient, outcomes.index(row.outcome), row.has_column),
    )
