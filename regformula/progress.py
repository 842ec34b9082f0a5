"""The progress bar of long jobs."""

import sys
from typing import Any, Never

lazy from tqdm import tqdm

type Bar = tqdm[Never]

_QUIET_SECONDS = 2
# Larger counts are abbreviated, as in 1.25M.
_MOST_IN_FULL = 99_999


def _is_watched() -> bool:
    """Tell a terminal or a notebook from a log file, or from no stream at all."""
    stream = sys.stderr
    if type(stream).__module__.startswith("ipykernel"):
        return True
    return hasattr(stream, "isatty") and not getattr(stream, "closed", False) and stream.isatty()


def _bar(description: str, show: bool, **layout: Any) -> Bar:
    """Make a tqdm bar that appears only once the job has run for a while."""
    # Passing `disable=False` would overrule the user's TQDM_DISABLE.
    hidden: dict[str, Any] = {} if show and _is_watched() else {"disable": True}
    return tqdm(
        desc=description, delay=_QUIET_SECONDS, mininterval=0.5, leave=False, **layout, **hidden
    )


def progress(description: str, unit: str, total: int | None = None, *, show: bool = True) -> Bar:
    """Make a bar that counts."""
    is_large = total is None or total > _MOST_IN_FULL
    return _bar(description, show, unit=f" {unit}", total=total, unit_scale=is_large)


def share_bar(description: str, meaning: str, *, show: bool = True) -> Bar:
    """Make a bar that runs from 0 to 1. Its pace is too uneven to forecast the time left."""
    layout = f"{{desc}}: {{percentage:.4f}}% {meaning} |{{bar}}| {{elapsed}}"
    return _bar(description, show, total=1, miniters=0, bar_format=layout)
