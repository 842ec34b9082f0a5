"""Validates several models on one split of their rows, so that their errors can be paired."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from regformula.protocols.kind import Fit
from regformula.protocols.loss import Loss, Measures, Predictor
from regformula.protocols.scorer import Fold
from regformula.selection.repeat import Repeater
from regformula.selection.search import Origin
from regformula.validation.scheme import Scheme
from regformula.validation.splits import Splits
from regformula.validation.uncertainty import Influence, influence


class _Entry(NamedTuple):
    """One model's folds, and what predicts each."""

    splits: Splits
    predictors: Mapping[Fold, Predictor]
    # Whether a search was repeated, and whether every search behind the model was.
    is_repeated: bool
    is_honest: bool

    @classmethod
    def of(cls, fit: Fit, origin: Origin | None, scheme: Scheme) -> _Entry:
        design = fit.design
        if origin is not None and origin.search is not None:
            repeater = Repeater(origin)
            splits = Splits(scheme, repeater.on_rows_of(design), design.formula.terms)
            chosen, splits = repeater.on_folds(splits)
            return cls(splits, chosen[0], is_repeated=True, is_honest=repeater.is_whole)
        splits = Splits(scheme, design)
        splits.check_rank(fit.estimates.rank)
        scorer = fit.kind.scorer(design, design.blocks, fit=fit)
        predictors = scorer.predictors([design.blocks], splits)
        return cls(splits, predictors, is_repeated=False, is_honest=origin is None)


class SharedFolds:
    """The fits have the same rows. A row that one of them cannot predict counts for none."""

    def __init__(
        self, fits: Sequence[Fit], origins: Sequence[Origin | None], scheme: Scheme, loss: Loss
    ) -> None:
        first, self._loss = fits[0].design, loss
        self.scheme = scheme.bound(first)
        self._entries = [
            _Entry.of(fit, origin, self.scheme.paired(first, fit.design))
            for fit, origin in zip(fits, origins)
        ]
        own = [entry.splits for entry in self._entries]
        self.splits = [each.shared_with(own) for each in own]
        self.splits[0].warn_of_levels()

    def errors(self) -> list[Measures]:
        pairs = zip(self.splits, self._entries)
        return [splits.errors(entry.predictors, self._loss) for splits, entry in pairs]

    def influence(self) -> Influence:
        pairs = zip(self.splits, self._entries)
        each = [influence(splits, entry.predictors, self._loss).by_unit for splits, entry in pairs]
        return Influence(np.concatenate(each))

    def notes(self, labels: Sequence[str]) -> list[str]:
        """`labels` tell the models apart in a sentence."""
        notes = []
        for label, entry in zip(labels, self._entries):
            if entry.is_repeated:
                notes.append(f"The search of model {label} is repeated in each training part.")
            if not entry.is_honest:
                notes.append(
                    f"A search behind model {label} cannot be repeated, so its error is optimistic."
                )
        return notes + self.splits[0].notes()
