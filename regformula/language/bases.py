"""`scale`, `poly`, `bs` and `ns`. Each learns its `state` from the first data it sees."""

import itertools
import math

import numpy as np
from formulaic.transforms import basis_spline
from formulaic.transforms import poly as orthogonal_polynomial
from formulaic.transforms import scale as center_and_scale

from regformula import limits
from regformula.errors import DataWarning, LimitError, Unusable, warn
from regformula.language.operators import check_lengths, power
from regformula.language.values import (
    Logical,
    Matrix,
    State,
    Value,
    flag,
    numbers,
    option,
    scalar,
    with_gaps,
)


def _count(value: Value | None, name: str, default: int) -> int:
    count = option(value, name, default)
    if count < 1 or count != int(count):
        raise Unusable(f"`{name}` must be a whole number, 1 or more")
    check_width(count)
    return int(count)


def check_width(columns: float) -> None:
    """Refuse a basis that is past the limit, before it is made."""
    if columns > limits.FUNCTION_COLUMNS:
        raise LimitError(
            f"A basis has at most {limits.FUNCTION_COLUMNS:,} columns. Lower its degree or `df`."
        )


def _observed(x: np.ndarray) -> np.ndarray:
    seen: np.ndarray = x[~np.isnan(x)]
    if len(seen) < 2 or np.isinf(seen).any() or seen.min() == seen.max():
        raise Unusable("it needs finite values that are not all the same")
    return seen


def _switch_or_number(value: Value | None, name: str) -> bool | float:
    """Read `center` or `scale`: whether to learn it, or the number to use."""
    is_switch = value is None or isinstance(value, Logical)
    return flag(value, name, default=True) if is_switch else scalar(value, name)


def scale(state: State, x: Value, center: Value | None = None, scale: Value | None = None) -> Value:
    values = numbers(x)
    if state:
        return Matrix(center_and_scale(values, _state=state)[None], ("",))
    present = ~np.isnan(values)
    seen = values if present.all() else values[present]
    if not len(seen):
        raise Unusable("every value is NA. Leave it out of the formula")
    learned: State = {}
    scaled = center_and_scale(
        seen,
        center=_switch_or_number(center, "center"),
        scale=_switch_or_number(scale, "scale"),
        ddof=min(1, len(seen) - 1),
        _state=learned,
    )
    if learned["scale"] == 0:
        raise Unusable("the values are all the same, so they cannot be scaled")
    # formulaic keeps a number that it is given as an array of no dimensions.
    state.update({key: None if value is None else float(value) for key, value in learned.items()})
    column = Matrix(scaled[None], ("",))
    return column if seen is values else with_gaps(column, present)


def poly(
    state: State, x: Value, *more: Value, degree: Value | None = None, raw: Value | None = None
) -> Value:
    if degree is None and len(more) == 1 and len(more[0]) == 1:
        degree, more = more[0], ()
    return polym(state, x, *more, degree=degree, raw=raw)


def polym(
    state: State, x: Value, *more: Value, degree: Value | None = None, raw: Value | None = None
) -> Value:
    """Give the polynomials in some variables. Each column of a matrix is one."""
    order = _count(degree, "degree", 1)
    if len(x) > 1 and any(len(value) == 1 for value in more):
        raise Unusable("one of its variables is a single number. Name the degree: degree = 2")
    check_lengths(x, *more)
    variables = [
        column
        for value in (x, *more)
        for column in (value.values if isinstance(value, Matrix) else [numbers(value)])
    ]
    check_width(math.comb(order + len(variables), order) - 1)
    powers = [
        _powers(state.setdefault(str(i), {}), variable, order, raw=flag(raw, "raw"))
        for i, variable in enumerate(variables)
    ]
    if len(powers) == 1:
        return Matrix.numbered(powers[0][1:])
    # Every product up to the total degree. The first variable's degree varies fastest.
    degrees: list[tuple[int, ...]] = [()]
    for _ in powers:
        pairs = itertools.product(range(order + 1), degrees)
        degrees = [(*rest, last) for last, rest in pairs if sum(rest) + last <= order]
    columns = [math.prod(basis[d] for basis, d in zip(powers, each)) for each in degrees[1:]]
    return Matrix(np.array(columns), tuple(".".join(map(str, each)) for each in degrees[1:]))


def _powers(state: State, x: np.ndarray, degree: int, *, raw: bool) -> np.ndarray:
    """Give the polynomials of degree 0 and up, one array row each."""
    if raw:
        return np.array([power(x, exponent) for exponent in range(degree + 1)])
    if not state:
        seen = _observed(x)
        if len(np.unique(seen[:1000])) <= degree and len(np.unique(seen)) <= degree:
            raise Unusable(f"degree {degree} needs more than {degree} distinct values")
        # The recurrence is the same in any units, and in these it cannot overflow.
        state.update(center=seen.mean(), width=np.ptp(seen) / 4, recurrence={})
    standard = (x - state["center"]) / state["width"]
    basis = orthogonal_polynomial(standard, degree, _state=state["recurrence"])
    return np.concatenate([np.ones((1, len(x))), np.asarray(basis).T])


def _learn_knots(
    state: State, x: np.ndarray, inner: int, knots: Value | None, boundary: Value | None
) -> None:
    if state:
        return
    seen = _observed(x)
    ends = np.array([seen.min(), seen.max()]) if boundary is None else np.sort(numbers(boundary))
    if len(ends) != 2 or not np.isfinite(ends).all() or ends[0] == ends[1]:
        raise Unusable("`Boundary.knots` must be two different numbers")
    inside = seen[(seen >= ends[0]) & (seen <= ends[1])]
    if knots is not None:
        placed = np.sort(numbers(knots))
        check_width(len(placed))
        if not np.all((placed >= ends[0]) & (placed <= ends[1])):
            raise Unusable(f"the knots must lie between {ends[0]:g} and {ends[1]:g}")
    elif len(inside):
        placed = np.quantile(inside, np.linspace(0, 1, max(inner, 0) + 2)[1:-1])
        # A quantile on a boundary would make a useless column; R moves it a little way inside.
        for end in ends:
            others = placed[placed != end]
            if 0 < len(others) < len(placed):
                placed[placed == end] += (others[np.abs(others - end).argmin()] - end) / 8
    else:
        raise Unusable("no values lie between the `Boundary.knots`")
    state.update(knots=placed, ends=ends)


def _b_splines(state: State, x: np.ndarray, degree: int) -> np.ndarray:
    """Give the B-splines, one array row each. Beyond an end, the nearest piece goes on."""
    knots, (low, high) = state["knots"], state["ends"]
    inner = knots[(low < knots) & (knots < high)]
    basis = basis_spline(
        x,
        knots=inner.tolist(),
        degree=degree,
        include_intercept=True,
        lower_bound=low,
        upper_bound=high,
        extrapolation="extend",
        _state={},
    )
    # A knot on an end adds a spline that is zero everywhere.
    on_ends = [int(np.count_nonzero(knots == end)) for end in (low, high)]
    splines = np.pad(np.array(list(basis.values())), [on_ends, [0, 0]])
    return np.where(np.isnan(x), np.nan, splines)


def _dropped_splines(intercept: Value | None) -> int:
    """Count the splines to leave out. All of them together add up to a constant."""
    return 0 if flag(intercept, "intercept") else 1


def bs(
    state: State,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    degree: Value | None = None,
    intercept: Value | None = None,
    Boundary_knots: Value | None = None,
) -> Value:
    values, order = numbers(x), _count(degree, "degree", 3)
    if order > 25:
        raise Unusable("`degree` can be 25 at most")
    dropped = _dropped_splines(intercept)
    inner_knots = _count(df, "df", 1) + dropped - order - 1
    _learn_knots(state, values, inner_knots, knots, Boundary_knots)
    low, high = state["ends"]
    if np.any((values < low) | (values > high)):
        warn(f"bs() extrapolates to values outside its range, {low:g} to {high:g}.", DataWarning)
    return Matrix.numbered(_b_splines(state, values, order)[dropped:])


def ns(
    state: State,
    x: Value,
    df: Value | None = None,
    knots: Value | None = None,
    intercept: Value | None = None,
    Boundary_knots: Value | None = None,
) -> Value:
    """Give the cubic B-splines' combinations that are straight at and beyond both ends."""
    values = numbers(x)
    dropped = _dropped_splines(intercept)
    inner_knots = _count(df, "df", 1) + dropped - 2
    _learn_knots(state, values, inner_knots, knots, Boundary_knots)
    ends = state["ends"]
    if np.isin(state["knots"], ends).any():
        raise Unusable("a knot falls on the boundary. Lower `df`, or give `knots`")
    sequence = np.concatenate([[ends[0]] * 4, state["knots"], [ends[1]] * 4])
    # The splines' first and second derivatives, with a column for each end.
    to_quadratics = _derivative(sequence, 3)
    slopes = to_quadratics @ _b_splines(state, ends, 2)
    curvatures = to_quadratics @ _derivative(sequence[1:-1], 2) @ _b_splines(state, ends, 1)
    inside = np.clip(values, *ends)
    nearest_end = np.where(values > ends[1], 1, 0)
    basis = _b_splines(state, inside, 3) + slopes[:, nearest_end] * (values - inside)
    # The null space of the two curvatures.
    straight = np.linalg.qr(curvatures[dropped:], mode="complete").Q[:, 2:]
    return Matrix.numbered(straight.T @ basis[dropped:])


def _derivative(knots: np.ndarray, degree: int) -> np.ndarray:
    """Express the B-splines' derivatives in those of one degree less (de Boor)."""
    spans = knots[degree + 1 : -1] - knots[1 : -degree - 1]
    rates = np.divide(degree, spans, out=np.zeros_like(spans), where=spans > 0)
    shape = len(rates) + 1, len(rates)
    differences = np.eye(*shape, k=-1) - np.eye(*shape)
    return np.asarray(differences * rates)
