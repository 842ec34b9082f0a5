"""From the left side of a formula to the numbers that a model explains."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from regformula.errors import ArgumentError
from regformula.language.syntax import Expression
from regformula.language.terms import Formula
from regformula.language.values import Value, as_categories


class Response(NamedTuple):
    """One number for each row."""

    y: np.ndarray
    # For a proportion, the trials behind it.
    trials: np.ndarray | None = None
    # For an event, two array rows: the times at which each row starts and stops being at risk.
    times: np.ndarray | None = None

    @classmethod
    def of_classes(cls, value: Value, classes: tuple[str, ...]) -> Response:
        """Number each row's class."""
        codes = as_categories(value).with_levels(classes).codes
        return cls(np.where(codes < 0, np.nan, codes))


class ResponseReader(ABC):
    """What a kind of model has to say while its rows are read. The checks raise our errors."""

    # The function that fits such a model, as R names it.
    function: str
    # Whether a class that no training row has is given no chance at all.
    needs_every_class = False
    # Whether a row of weight w stands for w observations.
    weights_are_counts = False

    @property
    def python_name(self) -> str:
        return self.function.replace(".", "_")

    def check_formula(self, formula: Formula) -> None:  # noqa: B027
        """Refuse a formula before any of it is evaluated."""

    def check_partitioned(self) -> None:
        """Refuse rows that are not in memory."""
        raise ArgumentError(
            f"{self.python_name}() passes over the rows at every iteration, and does not take a "
            "Dask DataFrame. Fit on data.compute(), or on data.sample(frac=...).compute()."
        )

    def stratifies(self, variable: Expression) -> bool:
        """Tell whether a factor divides the rows into strata."""
        return False

    def converted(self, value: Value) -> Value:
        """Give a response that has passed `check_type` in the type that `read` takes."""
        return value

    @abstractmethod
    def check_type(self, value: Value, node: Expression, library: str) -> None:
        """Refuse a response of the wrong type. `library` holds the user's table."""

    @abstractmethod
    def check_classes(self, label: str, classes: tuple[str, ...]) -> None:
        """Refuse the labels that a response has in the rows used."""

    @abstractmethod
    def read(self, value: Value, label: str, classes: tuple[str, ...]) -> Response:
        """Give the response as numbers, which are NaN where it is missing."""

    def rows_with_data(self, value: Value) -> np.ndarray | None:
        """Mark the rows whose response says anything. None stands for all."""
        return None

    def check_values(self, y: np.ndarray, weights: np.ndarray | None, label: str) -> None:  # noqa: B027
        """Refuse numbers that the model cannot produce, and warn of doubtful ones."""
