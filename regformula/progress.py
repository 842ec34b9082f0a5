"""The progress bar of long jobs."""

import sys
from typing import Any

_QUIET_SECONDS = 2


def _is_watched() -> bool:
    """Tell a terminal or a notebook from a log file, or from no stream at all."""
    stream = sys.stderr
    if type(stream).__module__.startswith("ipykernel"):
        return True
    return hasattr(stream, "isatty") and not getattr(stream, "closed", False) and stream.isatty()


def progress(description: str, unit: str, total: int | None = None, show: bool = True) -> Any:
    """Make a tqdm bar that appears only once the job has run for a while."""
    from tqdm import tqdm

    return tqdm(
        desc=description,
        unit=f" {unit}",
        total=total,
        unit_scale=total is None or total > 99_999,
        delay=_QUIET_SECONDS,
        mininterval=0.5,
        leave=False,
        **({} if show and _is_watched() else {"disable": True}),
    )
