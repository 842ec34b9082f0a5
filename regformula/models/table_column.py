"""One model's column of a coefficient table."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from regformula.models.model import Model
from regformula.models.table_rows import Row
from regformula.tables.paper import Stars, decimals_to_show, fixed


class ModelColumn(NamedTuple):
    """One model, and the numbers in those rows that it has."""

    heading: str
    model: Model
    is_exponentiated: bool
    rows: list[Row]
    numbers: pd.DataFrame
    # By place, the name under which each parameter that is left out is reported.
    omitted: Mapping[int, str]

    def cells(self, rows: Sequence[Row], stars: Stars, digits: int) -> list[str]:
        """Give two cells for each row: the estimate, and its standard error or interval."""
        pairs = {}
        for row, own in zip(self.rows, self.numbers.to_dict("records")):
            decimals = digits
            if self.is_exponentiated:
                # Or else the ratio for a small unit would read 1.000 [1.000, 1.000].
                decimals = max(digits, decimals_to_show(own["std_error"]))
            if "conf_low" in own:
                below = f"[{fixed(own['conf_low'], decimals)}, {fixed(own['conf_high'], decimals)}]"
            else:
                below = f"({fixed(own['std_error'], digits)})"
            estimate = fixed(own["estimate"], decimals) + stars.mark(own["p_value"])
            pairs[row] = estimate, "" if math.isnan(own["estimate"]) else below
        return [cell for row in rows for cell in pairs.get(row, ("", ""))]
