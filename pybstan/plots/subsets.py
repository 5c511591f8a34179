"""The rows, draws and parameters that a picture has room and time for."""

from collections.abc import Sequence

import numpy as np

from pybstan.arrays import Array
from pybstan.errors import InputError, unknown
from pybstan.model.posterior import labelled_draws
from pybstan.model.terms.smooth import WEIGHTS
from pybstan.results.fitted import Fitted

MOST_ROWS = 2000
MOST_PANELS = 12

Labels = str | Sequence[str] | None


def written_out(fit: Fitted, most: int = MOST_ROWS) -> tuple[Array, str]:
    """Row numbers, each as often as its weight says, and a remark if they are a subsample."""
    ends = np.cumsum(fit.model.observations.weight)
    total = round(ends[-1])
    count = min(total, most)
    # One random point in each equal stretch: whole weights that fit come out exactly.
    places = (np.arange(count) + fit.generator("shown").random(count)) * ends[-1] / count
    total += round(fit.model.spec.unstored_weight)
    remark = f"A random {count:,} of the {total:,} rows are shown." if count < total else ""
    return np.searchsorted(ends, places, side="right"), remark


def is_group_effect(label: str) -> bool:
    return label.partition("[")[0].endswith("_effect")


def chosen_draws(
    fit: Fitted, wanted: Labels, most: int = MOST_PANELS, usual: Sequence[str] | None = None
) -> tuple[dict[str, Array], str]:
    """Draws as (chain, draw) by label, and a remark on those left out.

    `wanted` holds labels or whole variables. Without it, the choice is the labels in `usual`
    that are not constants, and without those too, all but single groups' effects and basis weights.
    """
    draws = dict(zip(*labelled_draws(fit.posterior), strict=True))
    if wanted is None:
        if usual is None:
            usual = [
                x
                for x in draws
                if not (is_group_effect(x) or x.partition("[")[0].endswith(WEIGHTS))
            ]
        labels = [label for label in usual if np.ptp(draws[label]) > 0]
    else:
        labels = []
        for name in (
            wanted if isinstance(wanted, Sequence) and not isinstance(wanted, str) else [wanted]
        ):
            found = [label for label in draws if name in (label, label.partition("[")[0])]
            if not found:
                raise unknown("parameter", name, draws)
            labels += found
    if not labels:
        raise InputError("There is no parameter to draw: none was named, or all are constants.")
    remark = f"The first {most} of {len(labels):,} parameters are shown." * (len(labels) > most)
    return {label: draws[label] for label in labels[:most]}, remark
