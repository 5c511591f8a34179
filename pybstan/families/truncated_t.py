"""The truncated Student-t family: the truncated normal with heavy tails."""

from collections.abc import Mapping
from dataclasses import replace

from pybstan.distributions import TruncatedT
from pybstan.families.base import Guesses, Observations, Residuals, positive, positive_guess
from pybstan.families.links import Link
from pybstan.families.truncated_normal import MU, SIGMA, TRUNCATED_NORMAL


def guess(rows: Observations, links: Mapping[str, Link], residuals: Residuals) -> Guesses:
    nu = positive_guess(9.0, links["nu"], 1.25, 5.0, "gamma(2, 0.1)")
    return TRUNCATED_NORMAL.guess(rows, links, residuals) | {"nu": nu}


TRUNCATED_T = replace(
    TRUNCATED_NORMAL,
    name="truncated_t",
    program="truncated_t",
    parameters=(MU, SIGMA, replace(positive("nu"), needs_data=False)),
    law=TruncatedT,
    guess=guess,
    averaged=(),
    variance_column=None,
    robust=True,
    unbounded_mean=True,
)
