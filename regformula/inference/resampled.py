"""Does one job on each of many resamples, and accounts for those on which it fails."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from regformula.design.rows import Resample
from regformula.errors import RegformulaError, counted, warn
from regformula.progress import progress


class Attempt[T](NamedTuple):
    """What a job made, and any trouble that its fits had on the way."""

    result: T
    problems: Sequence[str]


def on_each_resample[T](
    job: Callable[[Resample], Attempt[T]], resamples: Iterable[Resample], count: int, failure: str
) -> dict[int, T]:
    """Give the results by the number of their resample, if at least half of the `count` have one.

    `failure` begins the sentence that tells of the others.
    """
    results: dict[int, T] = {}
    errors: list[RegformulaError] = []
    troubles: list[str] = []
    with progress("Resampling", "resamples", count) as bar:
        for number, resample in enumerate(resamples):
            try:
                results[number], problems = job(resample)
            except RegformulaError as error:
                errors.append(error)
            else:
                troubles += problems[:1]
            bar.update()
    if len(errors) > len(results):
        raise type(errors[0])(
            f"{failure} on {len(errors):,} of {counted(count, 'resample')}, so the rest would not "
            f"speak for it: {errors[0]}"
        )
    if errors:
        warn(f"{failure} on {counted(len(errors), 'resample')}, left out here: {errors[0]}")
    if troubles:
        warn(f"In {counted(len(troubles), 'resample')} a fit had trouble: {troubles[0]}")
    return results
