"""A scheme applied to rows, and the errors of predictions for the rows that it holds out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from regformula.errors import DataError, counted, listing
from regformula.formulas.coding import Block, factors_of
from regformula.formulas.design import Design
from regformula.formulas.frame import Frame, Rows
from regformula.formulas.values import Categories
from regformula.numerics.factor import Factor, merge
from regformula.numerics.families import Family
from regformula.selection.schemes import Scheme

Fold = tuple[int, int]  # the repeat, and the fold's number in it


class Predictor(NamedTuple):
    """Several models' coefficients on the same columns: `level + slopes @ (x - center)`."""

    blocks: Sequence[Block]
    center: np.ndarray
    level: np.ndarray
    slopes: np.ndarray


class Errors(NamedTuple):
    """Measures pooled over held-out rows, with one value for each model."""

    rmse: np.ndarray
    mae: np.ndarray
    r2_pred: np.ndarray
    deviance: np.ndarray

    @classmethod
    def pooled(cls, sums: np.ndarray, unit: float, repeats: int = 1) -> "Errors":
        weight, baseline, squares, absolute, deviance = sums
        rmse, mae = np.sqrt(squares / weight) * unit, absolute / weight * unit
        return cls(rmse, mae, 1 - squares / baseline, deviance / repeats)


def error_sums(
    frame: Frame, predictor: Predictor, family: Family, mean: float, unit: float
) -> np.ndarray:
    """Sum what `Errors` pools. Errors count in units of `unit`, so that no square overflows."""
    sums, at = np.zeros((5, len(predictor.level))), 0
    for Z, _ in frame.row_blocks(predictor.blocks):
        rows = frame.take(np.arange(at, at + Z.shape[1]))
        at += rows.n
        y, weights, X = rows.y, rows.prior_weights, Z[1:-1] - predictor.center[:, None]
        sums[:2] += [[weights.sum()], [((y - mean) / unit) ** 2 @ weights]]
        for start in range(0, sums.shape[1], 256):
            part = slice(start, start + 256)
            eta = predictor.level[part, None] + predictor.slopes[part] @ X + rows.offsets
            mu = family.curves.mean(eta)
            errors = np.abs(y - mu) / unit
            deviance = np.nan_to_num(family.deviance(y, mu, weights), nan=np.inf, posinf=np.inf)
            sums[2:, part] += [errors**2 @ weights, errors @ weights, deviance]
    return sums


def _groups(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    order = np.argsort(labels.astype(np.int16) if labels.max() < 2**15 else labels, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        yield int(labels[rows[0]]), rows


def _census(scheme: Scheme, frame: Frame) -> Counter:
    """Total each fold's rows, weights and responses, and count its rows at each factor level."""
    totals: Counter = Counter()
    codes = {label: frame.codes(label) for label in factors_of(frame.recipe.codings)}
    weights = frame.prior_weights
    for repeat, labels in enumerate(scheme.assign(frame)):
        for number, rows in _groups(labels):
            fold, y = (repeat, number), frame.y[rows]
            totals[fold] = np.array(
                [len(rows), weights[rows].sum(), weights[rows] @ y, np.abs(y).sum()]
            )
            for label, values in codes.items():
                totals[fold, label] = np.bincount(
                    values[rows], minlength=len(frame.recipe.codings[label].names)
                )
    return totals


def _is_training(scheme: Scheme, fold: Fold, frame: Frame) -> np.ndarray:
    return scheme.assign(frame)[fold[0]] != fold[1]


class _Cutter(NamedTuple):
    """Cuts a partition into folds. It is all that a worker needs to know of the splits."""

    scheme: Scheme
    # By fold and factor, the levels that occur in no other fold.
    unseen: dict[Fold, dict[str, np.ndarray]]

    def pieces(self, frame: Frame) -> Iterator[tuple[Fold, bool, Frame]]:
        """Yield each fold's rows, with whether they count in the measures."""
        for repeat, labels in enumerate(self.scheme.assign(frame)):
            for number, rows in _groups(labels):
                fold, piece = (repeat, number), frame.take(rows)
                usable = np.full(piece.n, number >= 0)
                for label, levels in self.unseen.get(fold, {}).items():
                    usable &= ~levels[piece.codes(label)]
                for counts in (True, False):
                    if (chosen := usable == counts).any():
                        yield (
                            fold,
                            counts,
                            piece if chosen.all() else piece.take(np.flatnonzero(chosen)),
                        )

    def factors(self, blocks: Sequence[Block], frame: Frame) -> list[tuple[Fold, bool, Factor]]:
        return [(fold, counts, piece.factor(blocks)) for fold, counts, piece in self.pieces(frame)]

    def sums(
        self,
        predictors: dict[Fold, tuple[Predictor, float]],
        family: Family,
        unit: float,
        frame: Frame,
    ) -> list[np.ndarray]:
        return [
            error_sums(piece, predictors[fold][0], family, predictors[fold][1], unit)
            for fold, counts, piece in self.pieces(frame)
            if counts
        ]


class Splits:
    """The folds of some rows.

    A held-out row whose factor level occurs in no training row cannot be predicted. It is left out
    of every model's measures, and still trains the other folds' fits.
    """

    def __init__(self, scheme: Scheme, rows: Rows) -> None:
        self.scheme, self.rows = scheme, rows
        totals: dict = {}
        for part in rows.map(partial(_census, scheme)):
            for key, value in part.items():
                totals[key] = totals.get(key, 0) + value
        pieces = sorted(key for key in totals if isinstance(key[0], int))
        self.folds: list[Fold] = [fold for fold in pieces if fold[1] >= 0]
        sizes = np.array([totals[fold][0] for fold in self.folds], dtype=int)
        scheme.check_sizes(rows.n, sizes)
        self.least_training = rows.n - int(sizes.max())
        first = [fold for fold in pieces if fold[0] == 0]
        whole = sum(totals[fold] for fold in first)
        self.unit = float(whole[3] / rows.n) or 1.0
        rests = {fold: whole - totals[fold] for fold in self.folds}
        self.training_means = {fold: rest[2] / rest[1] for fold, rest in rests.items()}
        unseen: dict[Fold, dict[str, np.ndarray]] = {}
        self.left_out: Counter[tuple[str, str]] = Counter()
        for label in sorted(factors_of(rows.recipe.codings)):
            everywhere = sum(totals[fold, label] for fold in first)
            for fold in self.folds:
                if (lone := (totals[fold, label] == everywhere) & (everywhere > 0)).any():
                    unseen.setdefault(fold, {})[label] = lone
                    for code in np.flatnonzero(lone):
                        self.left_out[label.strip(), rows.recipe.codings[label].names[code]] = (
                            everywhere[code]
                        )
        self._cutter = _Cutter(scheme, unseen)

    @classmethod
    def shared(cls, scheme: Scheme, designs: Sequence[Design]) -> list["Splits"]:
        """Split the same rows for several designs, leaving the same rows out of all measures."""
        scheme = scheme.bound(designs[0])
        frames = [design.rows for design in designs if isinstance(design.rows, Frame)]
        if len(frames) < len(designs):
            formula = reduce(
                lambda a, b: a.widened(b.terms, b.variables), (design.formula for design in designs)
            )
            whole = cls(scheme, Design.of(formula, designs[0].inputs).rows)
            return [whole] * len(designs)
        # Each design's rows carry the others' factors too, under labels that no term has.
        extra = {
            f"{label} ": (frame.recipe.codings[label], frame.codes(label))
            for frame, design in zip(frames, designs)
            for label in factors_of(frame.recipe.codings)
            if any(label in term for term in design.formula.terms)
        }
        splits = []
        for frame, design in zip(frames, designs):
            own = {label for term in design.formula.terms for label in term}
            values = {label: frame.values[label] for label in own}
            codings = {label: frame.recipe.codings[label] for label in own}
            for label, (coding, codes) in extra.items():
                spread = np.zeros(len(frame.index), dtype=np.int32)
                spread[frame.positions] = codes
                values[label], codings[label] = Categories(spread, coding.names), coding
            rows = replace(frame, values=values, recipe=replace(frame.recipe, codings=codings))
            if scheme.codes is not None:
                groups = np.zeros(len(frame.index), dtype=np.int32)
                groups[frame.positions] = scheme.codes[frames[0].positions]
            splits.append(
                cls(scheme if scheme.codes is None else replace(scheme, codes=groups), rows)
            )
        return splits

    def notes(self) -> list[str]:
        """Name the levels whose rows are left out."""
        notes = [
            f"{counted(count, 'row')} with {label} = {level!r} left out: it is in one fold only."
            for (label, level), count in self.left_out.items()
        ]
        rest = [f"So are the rows of {counted(len(notes) - 5, 'more level')}."] * (len(notes) > 5)
        return notes[:5] + rest

    def check_room(self, rank: int) -> None:
        """Refuse a model that some training part is too small to fit."""
        if rank > self.least_training:
            raise DataError(
                f"There are too few rows for this validation ({self.scheme}): a training part has "
                f"{self.least_training:,}, and the model has {counted(rank, 'coefficient')}. "
                "Hold out fewer rows at a time, or use fewer terms."
            )

    def training(self, fold: Fold) -> Rows:
        return self.rows.where(partial(_is_training, self.scheme, fold))

    def tested(self) -> dict[Fold, Frame]:
        """Give the rows of each fold that count in the measures."""
        pieces = self._cutter.pieces(self.rows.in_memory("This validation"))
        return self._some({fold: piece for fold, counts, piece in pieces if counts})

    def _some(self, results: dict) -> dict:
        if not results:
            raise DataError(
                "No held-out row can be predicted: each has a level of "
                f"{listing({label for label, _ in self.left_out})} that its training rows lack. "
                "Leave that factor out, or split the rows across its levels."
            )
        return results

    def factors(self, blocks: Sequence[Block]) -> dict[Fold, tuple[Factor, Factor]]:
        """Give each fold's training and held-out factors, from one pass over the rows."""
        own: dict[Fold, list[Factor]] = {}
        tested: dict[Fold, list[Factor]] = {}
        for part in self.rows.map(partial(self._cutter.factors, blocks)):
            for fold, counts, factor in part:
                own.setdefault(fold, []).append(factor)
                if counts:
                    tested.setdefault(fold, []).append(factor)
        training: dict[Fold, Factor] = {}
        for repeat in range(self.scheme.repeats):
            folds = sorted(fold for fold in own if fold[0] == repeat)
            training |= zip(folds, _all_but_each([merge(own[fold]) for fold in folds]))
        return self._some({fold: (training[fold], merge(tested[fold])) for fold in sorted(tested)})

    def errors(self, predictors: dict[Fold, Predictor], family: Family) -> Errors:
        """Predict each fold with its own coefficients, in one pass over the rows."""
        paired = {fold: (each, self.training_means[fold]) for fold, each in predictors.items()}
        parts = self.rows.map(partial(self._cutter.sums, paired, family, self.unit))
        sums = self._some(dict(enumerate(each for part in parts for each in part)))
        return Errors.pooled(np.sum(list(sums.values()), axis=0), self.unit, self.scheme.repeats)


def _all_but_each(factors: list[Factor]) -> list[Factor]:
    """Merge all factors but the first, all but the second, and so on, in linear time."""
    before, after = [factors[0]], [factors[-1]]
    for i in range(1, len(factors) - 1):
        before.append(merge([before[-1], factors[i]]))
        after.append(merge([after[-1], factors[-1 - i]]))
    return [after[-1], *map(merge, zip(before[:-1], after[-2::-1])), before[-1]]
