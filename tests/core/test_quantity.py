import math
from contextlib import suppress
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpu_inventory.core.basics.quantity import QuantityError, parse_amount, parse_millis

SUFFIXES = {
    "": 1,
    "n": Fraction(1, 10**9),
    "u": Fraction(1, 10**6),
    "m": Fraction(1, 1000),
    "k": 1000,
    "G": 10**9,
    "Ki": 1024,
    "Gi": 2**30,
    "e3": 1000,
    "E-2": Fraction(1, 100),
}


@pytest.mark.parametrize(
    ("text", "units"),
    {
        "1k": 1000,
        "3000m": 3,
        "129e6": 129 * 10**6,
        "1E": 10**18,
        "1E3": 1000,
        "1Ei": 2**60,
        "1536Mi": 1536 << 20,
        "500u": 1,
        "2147483648500m": 2147483649,
        ".5Ki": 512,
        "5.": 5,
        "+2": 2,
        "-0": 0,
        "1e-999999999": 1,
        "0e999999999": 0,
        8: 8,
        0.1: 1,
    }.items(),
)
def test_units_are_exact_and_rounded_up(text, units):
    assert parse_amount("memory", text) == units


def test_cpu_counts_in_millicores():
    assert [parse_amount("cpu", text) for text in ("2", "500u", "0.1")] == [2000, 1, 100]


@pytest.mark.parametrize(
    "value",
    [
        "8GB",
        "8K",
        "",
        ".",
        "e3",
        "-1",
        "1e999999999",
        "9" * 99,
        "1 Gi",
        "٨",
        True,
        None,
        [],
        math.inf,
        math.nan,
    ],
)
def test_what_is_no_quantity_is_refused(value):
    with pytest.raises(QuantityError):
        parse_millis(value)


@given(st.integers(0, 10**6), st.text("0123456789", max_size=9), st.sampled_from(sorted(SUFFIXES)))
def test_it_agrees_with_rational_arithmetic(whole, fraction, suffix):
    exact = Fraction(f"{whole}.{fraction}0") * SUFFIXES[suffix]
    assert parse_millis(f"{whole}.{fraction}{suffix}") == math.ceil(exact * 1000)


@given(st.text("0123456789.+-eEimkKMG ") | st.text() | st.floats() | st.integers())
def test_any_input_gives_an_amount_or_our_error(value):
    with suppress(QuantityError):
        assert parse_millis(value) >= 0
