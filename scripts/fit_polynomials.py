#!/usr/bin/env python3
"""Derives the coefficients of the math functions and writes codegen/math/coefficients.h.

Needs mpmath. Each polynomial minimises the largest weighted error on a grid, by Remez's exchange.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mpmath as mp

Real = Any  # mpmath has no annotations.
Function = Callable[[Real], Real]

HEADER = Path(__file__).resolve().parent.parent / "codegen" / "math" / "coefficients.h"
F32_BITS = 24
F64_BITS = 53
GRID_POINTS = 600  # Even, so that no symmetric interval has a point at zero, where most targets are 0/0.
MAX_EXCHANGES = 30
mp.mp.prec = 256


@dataclass(frozen=True)
class Fit:
    """Asks for the P with `terms` coefficients that minimises |weight * (P - target)| from `low` to `high`."""

    target: Function
    weight: Function
    low: Real
    high: Real
    terms: int


def round_to_bits(value: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +value


def evaluate(coefficients: Sequence[Real], x: Real) -> Real:
    return mp.polyval(list(reversed(coefficients)), x)


def alternating_peaks(errors: Sequence[Real], level: Real, count: int) -> list[int]:
    """The positions of `count` peaks of alternating sign, none below `level` and the highest among them."""
    peaks: list[int] = []
    for i, error in enumerate(errors):
        if abs(error) < level:
            continue
        if not peaks or (error < 0) != (errors[peaks[-1]] < 0):
            peaks.append(i)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = i
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def remez(xs: Sequence[Real], ys: Sequence[Real], weights: Sequence[Real], terms: int) -> list[Real]:
    """The coefficients of the weighted minimax polynomial through the samples, lowest first."""
    reference = [(3 * i + 1) * len(xs) // (3 * terms + 3) for i in range(terms + 1)]
    for _ in range(MAX_EXCHANGES):
        rows = [[xs[i] ** k for k in range(terms)] + [(-1) ** j / weights[i]] for j, i in enumerate(reference)]
        coefficients = list(mp.lu_solve(rows, [ys[i] for i in reference]))[:terms]
        errors = [w * (evaluate(coefficients, x) - y) for x, y, w in zip(xs, ys, weights, strict=True)]
        peaks = alternating_peaks(errors, min(abs(errors[i]) for i in reference), terms + 1)
        if peaks == reference:
            return coefficients
        reference = peaks
    raise ArithmeticError("the exchange did not settle")


def solve(fit: Fit, bits: int) -> tuple[list[Real], Real]:
    """The coefficients, rounded to `bits`, and the largest weighted error that they leave."""
    middle, radius = mp.mpf(fit.high + fit.low) / 2, mp.mpf(fit.high - fit.low) / 2
    xs = [middle - radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * GRID_POINTS)) for i in range(GRID_POINTS)]
    ys = [fit.target(x) for x in xs]
    weights = [abs(fit.weight(x)) for x in xs]
    rounded: list[Real] = []
    if bits == F32_BITS:
        # f32 has no accuracy to spare, so each coefficient is rounded before the higher ones are fitted around it.
        for k in range(fit.terms):
            rest = [(y - evaluate(rounded, x)) / x**k for x, y in zip(xs, ys, strict=True)]
            scaled = [w * abs(x) ** k for x, w in zip(xs, weights, strict=True)]
            rounded.append(round_to_bits(remez(xs, rest, scaled, fit.terms - k)[0], bits))
    else:
        rounded = [round_to_bits(c, bits) for c in remez(xs, ys, weights, fit.terms)]
    return rounded, max(w * abs(evaluate(rounded, x) - y) for x, y, w in zip(xs, ys, weights, strict=True))


def after_leading_term(function: Function, high: Real, terms: int) -> Fit:
    """An odd function as x + x^3 P(x^2), by relative error, for x up to `high`."""
    return Fit(
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        0,
        high**2,
        terms,
    )


def exp_fit(terms: int) -> Fit:
    reach = mp.log(2) / 2 + 0.001  # The multiple of ln 2 is chosen from a rounded product.
    return Fit(lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / mp.expm1(r), -reach, reach, terms)


def log_fit(low: Real, high: Real, terms: int) -> Fit:
    return Fit(lambda f: (mp.log1p(f) - f) / f**2, lambda f: f**2 / mp.log1p(f), low, high, terms)


def pow_fit(terms: int) -> Fit:
    return Fit(lambda z: (3 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 3 - z) / z**2, lambda z: z**2 / 3, 0, 0.0295, terms)


def cos_fit(high: Real, terms: int) -> Fit:
    return Fit(lambda z: (mp.cos(mp.sqrt(z)) - 1) / z, lambda z: z / mp.cos(mp.sqrt(z)), 0, high**2, terms)


def erf_near_fit(high: Real, terms: int) -> Fit:
    def target(z: Real) -> Real:
        return mp.erf(mp.sqrt(z)) / mp.sqrt(z)

    return Fit(target, lambda z: 1 / target(z), 0, high**2, terms)


def erf_far_fit(low: Real, high: Real, terms: int) -> Fit:
    def target(t: Real) -> Real:
        return mp.root(mp.erfc(t + low), 8)

    return Fit(target, lambda t: 8 * target(t) ** 7 / mp.erf(t + low), 0, high - low, terms)


def erfc_fit(stretch: Real, high: Real, terms: int) -> Fit:
    def target(w: Real) -> Real:
        t = w + 0.5
        x = stretch * (1 / t - 1)
        return (mp.log(mp.erfc(x) / t) + x**2) / (t - 1)

    return Fit(target, lambda w: w - 0.5, stretch / (high + stretch) - 0.5, 0.5, terms)


def rough_erfc_table(rate: Real, high: Real, terms: int) -> str:
    def target(t: Real) -> Real:
        x = (1 / t - 1) / rate
        return mp.erfc(x) * mp.exp(x**2) / t

    coefficients, error = solve(Fit(target, lambda t: 1 / target(t), 1 / (1 + rate * high), 1, terms), F64_BITS)
    formula = f"erfc(x) = t P(t) exp(-x^2), t = 1 / (1 + {rate} x), for x up to {high}."
    return table("kRoughErfc", f"{formula}\nRelative error: {float(error):.1e}. It is for f32 alone.", coefficients, [])


def pieces(value: Real, widths: Sequence[int]) -> list[Real]:
    """Numbers with the given counts of significant bits, whose sum approaches `value`."""
    result: list[Real] = []
    for bits in widths:
        result.append(round_to_bits(value - sum(result), bits))
    return result


def table(name: str, comment: str, f32: Sequence[Real], f64: Sequence[Real]) -> str:
    def row(values: Sequence[Real], digits: int) -> str:
        texts = [f"{float(value):.{digits}e}" for value in values]
        return "    {" + ",\n     ".join(", ".join(texts[i : i + 4]) for i in range(0, len(texts), 4)) + "}"

    lines = "".join(f"/// {line}\n" for line in comment.splitlines())
    return f"{lines}inline constexpr Table {name}{{\n{row(f32, 8)},\n{row(f64, 16)}}};\n"


def polynomial(name: str, comment: str, f32: Fit, f64: Fit) -> str:
    narrow, narrow_error = solve(f32, F32_BITS)
    wide, wide_error = solve(f64, F64_BITS)
    errors = f"Relative error: {float(narrow_error):.1e} in f32, {float(wide_error):.1e} in f64."
    return table(name, f"{comment}\n{errors}", narrow, wide)


def split(name: str, comment: str, value: Real, f32: Sequence[int], f64: Sequence[int]) -> str:
    return table(name, comment, pieces(value, f32), pieces(value, f64))


def halves(name: str, what: str, value: Real) -> str:
    return split(name, f"{what}, as a high half and the rest.", value, [12, F32_BITS], [26, F64_BITS])


def odd(name: str, function: Function, high: Real, f32_terms: int, f64_terms: int) -> str:
    return polynomial(
        f"k{name.capitalize()}",
        f"{name}(x) = x + x^3 P(x^2), for |x| up to {high}.",
        after_leading_term(function, high, f32_terms),
        after_leading_term(function, high, f64_terms),
    )


def tables() -> list[str]:
    angle = 0.82  # Past pi/4, since the multiple of pi/2 is chosen from a rounded product.
    return [
        halves("kLn2", "ln 2", mp.log(2)),
        halves("kLog10Of2", "log10(2)", mp.log10(2)),
        halves("kTwoThirds", "2/3", mp.mpf(2) / 3),
        split("kHalfPi", "pi/2, in pieces of full precision.", mp.pi / 2, [F32_BITS] * 3, [F64_BITS] * 3),
        split(
            "kHalfPiShort",
            "pi/2, in pieces of which all but the last have exact products with integers up to 2^16 (2^26 in f64).",
            mp.pi / 2,
            [8] * 5 + [F32_BITS],
            [27] * 4 + [F64_BITS],
        ),
        polynomial("kExp", "exp(r) - 1 = r + r^2 P(r), for |r| up to ln(2)/2.", exp_fit(5), exp_fit(11)),
        polynomial(
            "kLog",
            "log(1 + f) = f + f^2 P(f), for 1 + f from sqrt(1/2) to sqrt(2).",
            log_fit(-0.293, 0.415, 8),
            log_fit(-0.293, 0.415, 20),
        ),
        polynomial("kLogOfSum", "The same, for f from 0 to 1.", log_fit(0, 1, 9), log_fit(0, 1, 20)),
        polynomial("kPowLog", "3 atanh(s) = s (3 + s^2 + s^4 P(s^2)), for |s| up to 0.1716.", pow_fit(3), pow_fit(7)),
        polynomial("kErfNear", "erf(x) = x P(x^2), for |x| up to 1.", erf_near_fit(1, 6), erf_near_fit(1, 12)),
        polynomial(
            "kErfFar",
            "erf(x) = 1 - P(x - 1)^8, for x from 1 to 4 (6 in f64).",
            erf_far_fit(1, 4, 7),
            erf_far_fit(1, 6, 18),
        ),
        polynomial(
            "kErfc",
            "erfc(x) = t exp((t - 1) P(t - 1/2) - x^2), t = 1 / (1 + x), for x up to 10.1 (in f64, x/4 and 27.3).",
            erfc_fit(1, 10.1, 12),
            erfc_fit(4, 27.3, 24),
        ),
        rough_erfc_table(0.375, 10.1, 7),
        odd("sin", mp.sin, angle, 3, 6),
        polynomial("kCos", f"cos(x) = 1 + x^2 P(x^2), for |x| up to {angle}.", cos_fit(angle, 4), cos_fit(angle, 7)),
        odd("tan", mp.tan, angle, 7, 14),
        odd("asin", mp.asin, 0.5, 5, 12),
        odd("atan", mp.atan, 1, 8, 19),
        odd("sinh", mp.sinh, 1, 3, 7),
        odd("tanh", mp.tanh, 0.6, 4, 10),
    ]


def main() -> None:
    HEADER.write_text(
        "// Polynomials, lowest coefficient first, and split constants. Written by scripts/fit_polynomials.py.\n"
        '#pragma once\n\n#include "codegen/math/table.h"\n\nnamespace sinter::codegen::math {\n\n// clang-format off\n'
        + "\n".join(tables())
        + "// clang-format on\n\n}  // namespace sinter::codegen::math\n"
    )


if __name__ == "__main__":
    main()
