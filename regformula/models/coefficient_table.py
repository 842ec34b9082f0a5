"""`coefficient_table`."""

from regformula.tables.table import Table


def coefficient_table() -> Table:
    """Not built yet."""
    raise NotImplementedError
