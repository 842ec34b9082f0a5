"""The progress bar of long jobs."""

from typing import Any

_QUIET_SECONDS = 2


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
        **({} if show else {"disable": True}),
    )
