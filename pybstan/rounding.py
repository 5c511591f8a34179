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
