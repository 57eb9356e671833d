#!/usr/bin/env python3
"""Derives the constants of the maths functions, and prints them as Rust. It needs mpmath.

    python3 coefficients.py | rustfmt > coefficients.rs

Each fit minimises the greatest relative error of the function that it serves, by Lawson's
reweighted least squares. Its first coefficients are rounded one at a time and the rest fitted
again, so that the later ones make up for the rounding.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mpmath import mp

mp.dps = 80
Real = Any
Function = Callable[[Real], Real]
SINGLE, DOUBLE = 24, 53
ROUNDS = 24


@dataclass
class Fit:
    """Approximates `target` on [low, high]. An error there, times `weight`, is the function's relative error."""

    target: Function
    weight: Function
    low: Real
    high: Real
    terms: int
    divisor_terms: int = 0
    """Those of a rational function's divisor, after its leading 1."""
    leading: tuple[int, ...] = ()
    """Coefficients that must be exact."""


def rounded(x: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +x


def evaluate(coefficients: list[Real], x: Real) -> Real:
    return mp.polyval(coefficients[::-1], x) if coefficients else mp.zero


def nodes(fit: Fit, count: int) -> list[Real]:
    """Chebyshev's nodes, which a rational function wants crowded toward its lower end."""
    shares = [(1 - mp.cospi((i + mp.mpf(0.5)) / count)) / 2 for i in range(count)]
    if fit.divisor_terms:
        shares = [share / (4 - 3 * share) for share in shares]
    return [fit.low + (fit.high - fit.low) * share for share in shares]


def refit(fit: Fit, settled: list[Real]) -> tuple[list[Real], list[Real]]:
    """The best dividend that starts with the settled coefficients, and its divisor."""
    xs = nodes(fit, 6 * (fit.terms + fit.divisor_terms) + 20)
    targets, weights = [fit.target(x) for x in xs], [abs(fit.weight(x)) for x in xs]
    wanted = [y - evaluate(settled, x) for x, y in zip(xs, targets)]
    columns = [[x**power for x in xs] for power in range(len(settled), fit.terms)]
    columns += [[-y * x ** (power + 1) for x, y in zip(xs, targets)] for power in range(fit.divisor_terms)]
    emphasis, divisor = [mp.one] * len(xs), [mp.one]
    for round_number in range(ROUNDS):
        scales = [e * (w / evaluate(divisor, x)) ** 2 for e, w, x in zip(emphasis, weights, xs)]
        scaled = [[scale * entry for scale, entry in zip(scales, column)] for column in columns]
        normal = mp.matrix([[mp.fdot(row, column) for column in columns] for row in scaled])
        solution = list(mp.lu_solve(normal, [mp.fdot(row, wanted) for row in scaled]))
        free = fit.terms - len(settled)
        dividend, divisor = settled + solution[:free], [mp.one, *solution[free:]]
        if round_number > 2:  # By now a divisor has stopped moving.
            errors = [
                w * abs(evaluate(dividend, x) / evaluate(divisor, x) - y) for x, y, w in zip(xs, targets, weights)
            ]
            worst = max(errors)
            emphasis = [e * error / worst for e, error in zip(emphasis, errors)]
    return dividend, divisor


def solve(fit: Fit, bits: int) -> tuple[list[Real], list[Real], Real]:
    """The rounded dividend and divisor, and their greatest relative error."""
    settled = [mp.mpf(c) for c in fit.leading]
    dividend, divisor = refit(fit, settled)
    while len(settled) < min(2, fit.terms - 1):
        settled.append(rounded(dividend[len(settled)], bits))
        dividend, divisor = refit(fit, settled)
    dividend, divisor = [rounded(c, bits) for c in dividend], [rounded(c, bits) for c in divisor]
    errors = (fit.weight(x) * (evaluate(dividend, x) / evaluate(divisor, x) - fit.target(x)) for x in nodes(fit, 1000))
    return dividend, divisor, max(map(abs, errors))


def literal(x: Real, bits: int) -> str:
    """The shortest text that gives this number, once Rust's double has been narrowed to the type."""
    if bits == DOUBLE:
        return repr(float(x))
    candidates = (float(f"{float(x):.{digits}e}") for digits in range(9))
    return repr(next(c for c in candidates if struct.unpack("f", struct.pack("f", c))[0] == x))


def table(name: str, comment: str, single: list[Real], double: list[Real]) -> None:
    lists = [", ".join(literal(x, bits) for x in xs) for xs, bits in ((single, SINGLE), (double, DOUBLE))]
    print(f"\n/// {comment}\npub const {name}: Table = Table {{ single: &[{lists[0]}], double: &[{lists[1]}] }};")


def approximation(name: str, formula: str, single: Fit, double: Fit) -> None:
    single_p, single_q, single_error = solve(single, SINGLE)
    double_p, double_q, double_error = solve(double, DOUBLE)
    errors = f"Relative errors: {float(single_error):.1e} and {float(double_error):.1e}."
    table(name, f"{formula}\n/// {errors}", single_p, double_p)
    if single.divisor_terms:
        table(f"{name}_DIVISOR", f"The `Q` of [`{name}`].", single_q, double_q)


def parts(name: str, comment: str, value: Real, count: int, short: bool = False) -> None:
    """Splits a constant into a sum. A short first part can be multiplied by any exponent exactly."""
    lists = []
    for bits, exponent_bits in ((SINGLE, 8), (DOUBLE, 11)):
        found = [rounded(value, bits - exponent_bits * short)]
        while len(found) < count:
            found.append(rounded(value - sum(found), bits))
        lists.append(found)
    table(name, comment, *lists)


def exponential(base: Real, terms: int) -> Fit:
    reach = 1.001 * mp.log(2, base) / 2
    return Fit(lambda r: (base**r - 1) / r, lambda r: r / base**r, -reach, reach, terms)


def quadratic_tail(function: Function, low: Real, high: Real, terms: int) -> Fit:
    """function(x) = x + x^2 P(x)"""
    return Fit(lambda x: (function(x) - x) / x**2, lambda x: x**2 / function(x), low, high, terms)


def in_square(target: Function, weight: Function, reach: Real, terms: int, divisor_terms: int = 0) -> Fit:
    return Fit(lambda z: target(mp.sqrt(z)), lambda z: weight(mp.sqrt(z)), 0, mp.mpf(reach) ** 2, terms, divisor_terms)


def odd(function: Function, reach: Real, terms: int) -> Fit:
    """function(x) = x + x^3 P(x^2)"""
    return in_square(lambda x: (function(x) - x) / x**3, lambda x: x**3 / function(x), reach, terms)


def even(function: Function, reach: Real, terms: int) -> Fit:
    """function(x) = 1 + x^2 P(x^2)"""
    return in_square(lambda x: (function(x) - 1) / x**2, lambda x: x**2 / function(x), reach, terms)


def erf(reach: float, terms: int, divisor_terms: int) -> Fit:
    return in_square(lambda x: mp.erf(x) / x, lambda x: x / mp.erf(x), reach, terms, divisor_terms)


def erfc(reach: float, terms: int) -> Fit:
    def scaled(x: Real) -> Real:
        return mp.erfc(x) * mp.exp(x * x)

    return Fit(scaled, lambda x: 1 / scaled(x), 0, mp.mpf(reach), terms, terms, leading=(1,))


def main() -> None:
    print("//! Constants in single and double precision, lowest power first. `coefficients.py` writes this file.\n")
    print('#![allow(clippy::approx_constant, reason = "a fit may come close to a named constant")]\n')
    print("use super::Table;")
    parts("LN_2", "ln 2, as a sum whose first part is short.", mp.ln2, 2, short=True)
    parts("LOG10_2", "log10(2), as a sum whose first part is short.", mp.log10(2), 2, short=True)
    parts("TWICE_LOG2_E", "2 / ln 2, as a sum.", 2 / mp.ln2, 2)
    parts("PI", "Pi, as a sum.", mp.pi, 3)

    half_ln2, quarter_pi = 1.001 * mp.ln2 / 2, mp.pi / 4 + 0.006
    low, high = mp.sqrt(0.5) - 1, mp.sqrt(2) - 1
    ratio = high / (high + 2)

    def both(name: str, formula: str, fit: Callable[[int], Fit], single_terms: int, double_terms: int) -> None:
        approximation(name, formula, fit(single_terms), fit(double_terms))

    both("EXP", "`e^r = 1 + r P(r)`.", lambda n: exponential(mp.e, n), 5, 11)
    both("EXP2", "`2^r = 1 + r P(r)`.", lambda n: exponential(mp.mpf(2), n), 5, 11)
    both("EXP10", "`10^r = 1 + r P(r)`.", lambda n: exponential(mp.mpf(10), n), 5, 11)
    both("EXPM1", "`e^r - 1 = r + r^2 P(r)`.", lambda n: quadratic_tail(mp.expm1, -half_ln2, half_ln2, n), 5, 10)
    both("SINH", "`sinh r = r + r^3 P(r^2)`.", lambda n: odd(mp.sinh, half_ln2, n), 2, 5)
    both("COSH", "`cosh r = 1 + r^2 P(r^2)`.", lambda n: even(mp.cosh, half_ln2, n), 3, 5)
    approximation(
        "LOG",
        "`ln(1 + f) = f + f^2 P(f)` in single precision, and `atanh s = s + s^3 P(s^2)` in double.",
        quadratic_tail(mp.log1p, low, high, 8),
        odd(mp.atanh, ratio, 7),
    )
    both("POW_ATANH", "`atanh s = s + s^3 P(s^2)`, to extra precision.", lambda n: odd(mp.atanh, ratio, n), 3, 8)
    both("SIN_HALF_TURN", "`sin r = r + r^3 P(r^2)` up to pi / 2.", lambda n: odd(mp.sin, 2 * quarter_pi, n), 4, 8)
    both("SIN", "`sin r = r + r^3 P(r^2)` up to pi / 4.", lambda n: odd(mp.sin, quarter_pi, n), 3, 6)
    both("COS", "`cos r = 1 + r^2 P(r^2)` up to pi / 4.", lambda n: even(mp.cos, quarter_pi, n), 4, 7)
    both("ATAN", "`atan q = q + q^3 P(q^2)` up to 1.", lambda n: odd(mp.atan, 1, n), 7, 19)
    both("ASIN", "`asin s = s + s^3 P(s^2)` up to 1 / 2.", lambda n: odd(mp.asin, 0.5, n), 5, 12)
    approximation("ERF", "`erf x = x P(x^2) / Q(x^2)`.", erf(3.92, 6, 5), erf(5.93, 13, 12))
    approximation("ERFC", "`erfc x = e^(-x^2) P(x) / Q(x)`.", erfc(10.2, 4), erfc(27.4, 10))
    inverse_cbrt = Fit(lambda f: 1 / mp.cbrt(1 + f), lambda f: mp.cbrt(1 + f), low, high, 5)
    approximation("INVERSE_CBRT", "A first guess: `(1 + f)^(-1/3) = P(f)`.", inverse_cbrt, inverse_cbrt)


if __name__ == "__main__":
    main()
