"""The models of an average: those that a search lists, or any fitted models of the same rows."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from regformula.design.coding import Block
from regformula.design.new_data import bind_new
from regformula.design.rows import Frame
from regformula.errors import ModelError
from regformula.frames.source import Source
from regformula.inference.selected import Layout
from regformula.language.terms import term_label
from regformula.protocols.estimates import Estimates
from regformula.protocols.kind import Fit, Kind
from regformula.selection.ranking import terms_of
from regformula.selection.run import Run
from regformula.selection.scope import Candidate


class Members(ABC):
    """Some models, with one list of the parameters and one of the terms that any of them has."""

    kind: Kind
    names: list[str]
    terms: list[str]
    # Whether R gives such models residual degrees of freedom, by which MuMIn adjusts errors.
    has_residual_df: bool
    # By model:
    estimates: list[Estimates]
    places: list[list[int]]  # of its parameters among the names
    own_terms: Sequence[Sequence[int]]

    @abstractmethod
    def bind(self, source: Source | None) -> list[Frame]:
        """Code new rows, or the models' own, in frames that all have the same rows."""

    @abstractmethod
    def columns(self, frames: Sequence[Frame]) -> Iterator[tuple[np.ndarray, Frame]]:
        """Yield each model's columns and its frame, given some rows of what `bind` gave."""


def _has_residual_df(kind: Kind, intercept: bool, classes: tuple[str, ...]) -> bool:
    """Tell whether a kind has a family, a dispersion of its own, or thresholds."""
    has_thresholds = not all(each.is_coefficient for each in kind.parameters(0, intercept, classes))
    return kind.family is not None or kind.n_dispersions > 0 or has_thresholds


class Candidates(Members):
    """Models of one search, which are coded together."""

    def __init__(self, run: Run, models: Sequence[Candidate]) -> None:
        self._run, self._models, self._layout = run, models, Layout(run, models)
        formula, classes = run.search.scope.formula, run.training.encoding.classes
        self.kind, self.names, self.terms = run.search.kind, self._layout.names, [*formula.labels]
        self.has_residual_df = _has_residual_df(self.kind, formula.intercept, classes)
        self.estimates = [run.estimates(model) for model in models]
        self.places, self.own_terms = [self._layout.places(model) for model in models], models

    def bind(self, source: Source | None) -> list[Frame]:
        design, training = self._run.search.design, self._run.training
        if source is None:
            return [training.in_memory("This prediction")]
        terms = tuple(block.term for block in self._layout.blocks)
        used = replace(design, formula=replace(design.formula, terms=terms), rows=training)
        return [bind_new(used.recipe, source)]

    def columns(self, frames: Sequence[Frame]) -> Iterator[tuple[np.ndarray, Frame]]:
        (rows,) = frames
        X = rows.matrix(self._layout.blocks)
        return ((X[self._layout.columns(model)], rows) for model in self._models)


class Fitted(Members):
    """Models that were fitted apart. `a:b` in one of them is `b:a` in another."""

    def __init__(self, fits: Sequence[Fit]) -> None:
        _check_coded_alike(fits)
        self._fits, self.kind, recipe = fits, fits[0].kind, fits[0].recipe
        self.has_residual_df = _has_residual_df(
            self.kind, recipe.formula.intercept, recipe.encoding.classes
        )
        self.estimates = [fit.estimates for fit in fits]
        keys = [_parameter_keys(fit) for fit in fits]
        names: dict[Hashable, str] = {}
        for fit, own in zip(fits, keys):
            names |= {key: name for key, name in zip(own, fit.names) if key not in names}
        places = {key: i for i, key in enumerate(names)}
        self.names, self.places = list(names.values()), [[places[k] for k in own] for own in keys]
        terms = terms_of(fits)
        numbers = {frozenset(term): i for i, term in enumerate(terms)}
        self.terms = [term_label(term) for term in terms]
        self.own_terms = [[numbers[frozenset(t)] for t in fit.recipe.formula.terms] for fit in fits]

    def bind(self, source: Source | None) -> list[Frame]:
        if source is None:
            return [fit.design.rows.in_memory("This prediction") for fit in self._fits]
        frames = [bind_new(fit.recipe, source) for fit in self._fits]
        complete = reduce(np.intersect1d, (frame.positions for frame in frames))
        return [frame.take(np.searchsorted(frame.positions, complete)) for frame in frames]

    def columns(self, frames: Sequence[Frame]) -> Iterator[tuple[np.ndarray, Frame]]:
        return ((rows.matrix(fit.recipe.blocks), rows) for fit, rows in zip(self._fits, frames))


def _parameter_keys(fit: Fit) -> list[Hashable]:
    """Identify each parameter across models. Names will not do, since two columns can share one."""
    codings, columns = fit.recipe.encoding.codings, []
    for block in fit.recipe.blocks:
        if block.is_strata(codings):
            continue
        # A column is the product of one column of each variable, and the first varies fastest.
        choices = [
            [(label, i) for i in range(codings[label].width(indicators=label in block.indicators))]
            for label in reversed(block.term)
        ]
        columns += [frozenset(each) for each in itertools.product(*choices)]
    return [
        (each.outcome, each.label if each.column is None else columns[each.column])
        for each in fit.parameters
    ]


def _check_coded_alike(fits: Sequence[Fit]) -> None:
    """Refuse coefficients that would share a name and mean different things."""

    def coding(fit: Fit, block: Block) -> dict[str, object]:
        codings = fit.recipe.encoding.codings
        return {label: (codings[label], label in block.indicators) for label in block.term}

    first: dict[frozenset[str], tuple[int, Block]] = {}
    for i, fit in enumerate(fits):
        for block in fit.recipe.blocks:
            other, theirs = first.setdefault(frozenset(block.term), (i, block))
            if other == i:
                continue
            pair, term = f"Models {other + 1} and {i + 1}", term_label(block.term)
            if coding(fit, block) != coding(fits[other], theirs):
                raise ModelError(
                    f"{pair} code {term!r} differently, so its coefficients cannot be averaged. "
                    "Give them the same contrasts, intercept and margins."
                )
            if not _have_same_columns(fit, fits[other], block):
                raise ModelError(
                    f"{pair} have different values of {term!r}, so its coefficients cannot be "
                    "averaged. Fit them on one table, where each version has its own name."
                )


def _have_same_columns(a: Fit, b: Fit, block: Block) -> bool:
    """Compare a term in two fits. Partitioned rows are already known to be of one table."""
    ours, theirs = a.design.rows, b.design.rows
    if not (isinstance(ours, Frame) and isinstance(theirs, Frame)):
        return True
    X, Z = ours.matrix([block]), theirs.matrix([block])
    return bool(np.allclose(X, Z, rtol=0, atol=1e-9 * np.abs(X).max(initial=0)))
