"""`clustered`: which rows of a model may depend on each other."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from regformula import limits
from regformula.boundary import public
from regformula.design.groups import group_codes, read_groups
from regformula.design.rows import Frame
from regformula.errors import ArgumentError, DataError, LimitError, counted, listing, one_of
from regformula.frames.caller import Env
from regformula.frames.capture import captured
from regformula.frames.evaluate import Evaluator
from regformula.language.deparse import deparse
from regformula.language.syntax import Call, Chain, Expression, Name, Prefix, fault
from regformula.language.terms import FormulaLike, is_formula, parse_formula
from regformula.models.sandwich import by_cluster
from regformula.protocols.covariance import Covariance
from regformula.protocols.kind import Fit

type ClusterType = Literal["HC0", "HC1"]

_TYPES: tuple[ClusterType, ...] = ("HC0", "HC1")
_ARGUMENT = "cluster"


def _summands(node: Expression) -> list[Expression]:
    if isinstance(node, Prefix) and node.operator in ("(", "~"):
        return _summands(node.operand)
    if isinstance(node, Chain) and set(node.operators) == {"+"}:
        return [part for operand in node.operands for part in _summands(operand)]
    if not isinstance(node, Name | Call):
        # R would cluster `a:b` in two ways, where its cells are as likely to be meant.
        raise fault(
            "`cluster` joins its variables with `+`, which clusters in several ways. For their "
            "cells write interaction(a, b), and put arithmetic inside I().",
            node,
        )
    return [node]


def _from_text(text: FormulaLike, frame: Frame, env: Env) -> dict[str, np.ndarray]:
    source = frame.source
    if isinstance(text, str) and text in source:
        return {text: read_groups(text, frame, _ARGUMENT)}
    evaluator = Evaluator(source, {})
    nodes = (captured(n, source, env, is_arithmetic=True) for n in _summands(parse_formula(text)))
    return {deparse(node): group_codes(evaluator(node), frame, _ARGUMENT) for node in nodes}


def _ways(cluster: Any, frame: Frame, env: Env) -> dict[str, np.ndarray]:
    """Give, for each way of clustering, a code for each row of the table."""
    if cluster is None:
        return {"row": np.arange(len(frame.source))}
    if is_formula(cluster):
        return _from_text(cluster, frame, env)
    if isinstance(cluster, pd.MultiIndex):
        cluster = cluster.to_frame(index=False).to_numpy()
    named: dict[str, Any]
    if isinstance(cluster, pd.DataFrame | Mapping):
        named = {str(name): column for name, column in cluster.items()}
        if isinstance(cluster, pd.DataFrame) and not cluster.columns.is_unique:
            raise DataError("`cluster` has several columns of one name. Rename or drop one.")
    elif isinstance(cluster, np.ndarray) and cluster.ndim == 2:
        named = {f"labels {i}": column for i, column in enumerate(cluster.T, 1)}
    elif isinstance(cluster, list | tuple) and len(cluster) <= limits.CLUSTER_WAYS < frame.n:
        named = {
            each if isinstance(each, str) else f"labels {i}": each
            for i, each in enumerate(cluster, 1)
        }
    elif hasattr(cluster, "get_columns"):
        named = {column.name: column for column in cluster.get_columns()}
    else:
        named = {str(getattr(cluster, "name", None) or "the labels given"): cluster}
    return {name: read_groups(each, frame, _ARGUMENT) for name, each in named.items()}


@dataclass(frozen=True, eq=False)
class Clustered:
    """What `clustered` gives."""

    _cluster: Any
    _type: ClusterType | None
    _cadjust: bool
    _fix: bool
    _env: Env
    # The clusters of each row of one table, once they have been read.
    _codes: Mapping[str, np.ndarray] | None = None

    def __repr__(self) -> str:
        return f"clustered({repr(self._cluster) if isinstance(self._cluster, str) else '...'})"

    def _bound(self, frame: Frame) -> Clustered:
        """Read the clusters now, to serve any rows of this table later."""
        ways = _ways(self._cluster, frame, self._env)
        if not ways:
            raise ArgumentError("`cluster` is empty. Name a column, as in cluster='firm'.")
        if len(ways) > limits.CLUSTER_WAYS:
            raise LimitError(
                f"`cluster` has {len(ways):,} ways of clustering, and the limit is "
                f"{limits.CLUSTER_WAYS}. Give only the columns that hold the clusters."
            )
        return replace(self, _codes=ways, _env=None)

    def _covariance(self, fit: Fit) -> Covariance:
        frame = fit.design.rows.in_memory("A robust covariance")
        if self._codes is None:
            return self._bound(frame)._covariance(fit)
        groups = {name: _numbered(name, codes, frame) for name, codes in self._codes.items()}
        counts = {name: int(codes.max()) + 1 for name, codes in groups.items()}
        ways = " and ".join(f"{name} ({count:,} clusters)" for name, count in counts.items())
        covariance = by_cluster(
            fit,
            list(groups.values()),
            self._type or fit.kind.cluster_type,
            cadjust=self._cadjust,
            name=f"clustered by {ways}",
        )
        if self._fix and len(groups) > 1 and covariance.signs is not None:
            covariance = _without_negative_part(covariance, ~np.isnan(fit.estimates.values))
        return covariance._replace(df=min(counts.values()) - 1, sets_df=True)


def _numbered(name: str, codes: np.ndarray, frame: Frame) -> np.ndarray:
    """Number the clusters of the rows in use from 0."""
    codes = codes[frame.positions]
    if (unknown := codes < 0).any():
        raise DataError(
            f"The cluster {name!r} is missing in {counted(int(unknown.sum()), 'row')} of the fit: "
            f"{listing(frame.row_labels[unknown])}. Fill them in, or refit without those rows."
        )
    numbers, distinct = pd.factorize(codes)
    if len(distinct) < 2:
        raise DataError(
            f"Every row of the fit has the same {name!r}, and one cluster shows no spread. "
            "Cluster by something smaller."
        )
    return np.asarray(numbers)


def _without_negative_part(covariance: Covariance, estimable: np.ndarray) -> Covariance:
    values, vectors = np.linalg.eigh(covariance.matrix[np.ix_(estimable, estimable)])
    root = np.full((len(estimable), len(values)), np.nan)
    root[estimable] = vectors * np.sqrt(np.maximum(values, 0)) / covariance.sigma
    return covariance._replace(root=root, signs=None)


@public
def clustered(
    cluster: Any,
    type: ClusterType | None = None,
    *,
    cadjust: bool = True,
    fix: bool = False,
    env: Env = None,
) -> Clustered:
    """Ask, as `vcov=`, for clustered errors, with tests on one less than the fewest clusters.

    Parameters
    ----------
    cluster : str, array or DataFrame
        A column, or `"firm + year"` to cluster in two ways, or an expression such as
        `"interaction(state, year)"`. Otherwise a label for each row, or a table of them. A Series
        is aligned by index.
    type : {"HC0", "HC1"}, optional
        HC1, the default for `lm`, multiplies by (n - 1) / (n - rank).
    cadjust : bool
        Multiplies by G / (G - 1), for G clusters.
    fix : bool
        Sets negative eigenvalues to 0. Clustering in several ways can leave some.
    env : dict, optional
        As for `lm`.

    Examples
    --------
    >>> confint(lm("mpg ~ wt", mtcars), "wt", vcov=clustered("carb")).round(2).loc["wt"].tolist()
    [-7.52, -3.17]
    """
    name = None if type is None else one_of("type", type, _TYPES)
    return Clustered(cluster, name, bool(cadjust), bool(fix), env)
