"""How estimates and default priors are rounded."""

import math


def figure(value: float, sd: float) -> str:
    """A number, to the place of its sd's third digit."""
    if not (math.isfinite(value) and 0 < sd < math.inf):
        return f"{value:.15g}"
    place = math.floor(math.log10(sd)) - 2
    size = math.floor(math.log10(max(abs(value), sd)))
    if -5 < size < 12 and place < 4:
        return f"{value:z.{min(max(0, -place), 17 - size)}f}"
    return f"{value:.{min(max(size - place, 0), 16)}e}"


def to_scale(value: float, scale: float) -> float:
    """A number rounded to the place of a scale's third digit."""
    return round(float(value), 2 - math.floor(math.log10(scale))) + 0.0


def significant(value: float) -> str:
    """Three significant digits, with no exponent at everyday sizes."""
    return f"{float(f'{value:.3g}'):,.0f}" if 999.5 <= abs(value) < 1e15 else f"{value:.3g}"


def ppm_text(ppm: float) -> str:
    return significant(ppm) if ppm >= 0.001 else "under 0.001"


def share_text(ppm: float) -> str:
    """Parts per million as a percentage, unless they are too few for that."""
    if ppm < 100:
        return f"{ppm_text(ppm)} per million"
    return f"{significant(ppm / 1e4)}%" if ppm < 999_500 else "over 99.9%"


def ppk_text(ppk: float) -> str:
    return f"{ppk:z.2f}" if abs(ppk) < 100 else "over 100" if ppk > 0 else "under -100"
