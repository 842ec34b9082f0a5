"""Coefficients from several models, which `confint` and `tidy` take as they do a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import pandas as pd


class Combined(ABC):
    @abstractmethod
    def confint(self, parm: str | Iterable[str] | None = None, level: float = 0.95) -> pd.DataFrame:
        """Give confidence intervals, with the columns that `confint` gives a model's."""

    @abstractmethod
    def tidy(
        self, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
    ) -> pd.DataFrame:
        """Give one row for each coefficient, with the columns that `tidy` gives a model's."""
