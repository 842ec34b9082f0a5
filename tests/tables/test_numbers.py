import numpy as np
import pytest

from regformula.tables.numbers import format_numbers, format_p_values, round_decimals


# The expected strings are R's.
@pytest.mark.parametrize(
    "values, digits, expected",
    [
        ([1, 10.5, -0.25], 7, [" 1.00", "10.50", "-0.25"]),
        ([100000], 7, ["1e+05"]),
        ([123456], 3, ["123456"]),
        ([0.0001], 7, ["1e-04"]),
        ([0.00012], 7, ["0.00012"]),
        ([1e-10, 1], 4, ["1e-10", "1e+00"]),
        ([99999.9], 4, ["1e+05"]),
        ([1.5e-100, 1], 3, ["1.5e-100", " 1.0e+00"]),
        ([np.nan, -np.inf, -0.0], 7, ["  NA", "-Inf", "   0"]),
    ],
)
def test_format_numbers(values, digits, expected):
    assert format_numbers(values, digits) == expected


@pytest.mark.parametrize(
    "values, digits, expected",
    [
        ([0.5, 1e-20], 3, ["0.5", "<2e-16"]),
        ([0.00145, 1.12e-6, 0], 3, ["0.00145", "1.12e-06", "< 2e-16"]),
        ([0], 4, ["< 2.2e-16"]),
    ],
)
def test_format_p_values(values, digits, expected):
    assert format_p_values(values, digits) == expected


def test_rounding_is_r_s():
    assert list(round_decimals([0.15, 0.25, 0.35, 0.45, 0.55, 0.65], 1)) == [
        0.1,
        0.2,
        0.3,
        0.4,
        0.6,
        0.7,
    ]
