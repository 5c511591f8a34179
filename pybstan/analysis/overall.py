"""The capability of the whole process at a bounded cost, for a page, a picture or the terminal."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pybstan.analysis.pools import By
from pybstan.analysis.query import query_of
from pybstan.analysis.readings import POPULATION
from pybstan.analysis.risk import capability
from pybstan.errors import InputError
from pybstan.limits import MAX_SHOWN_POOLS
from pybstan.results.fitted import Fitted, InferenceData, open_fit, thinned
from pybstan.rounding import ppk_text, share_text

Specification = tuple[float | None, float | None]
CELLS = 2 * 10**6
LEAST_DRAWS = 200


@dataclass(frozen=True)
class Capability:
    """The result of `capability`, with each pool's count of `rows` and of those `recorded_out`."""

    table: pd.DataFrame
    draws: int

    @property
    def reading(self) -> str:
        return str(self.table.attrs.get("groups", ""))

    def shown(self) -> pd.DataFrame:
        """In words, with 95% intervals."""
        columns = {
            name: [
                "{} ({} to {})".format(*map(text, row))
                for row in self.table[[key, f"{key}_lower", f"{key}_upper"]].to_numpy()
            ]
            for name, key, text in (("Out of spec", "ppm", share_text), ("Ppk", "ppk", ppk_text))
        }
        counts = self.table[["recorded_out", "rows"]].to_numpy()
        columns["As recorded"] = [f"{out:,.12g} of {rows:,.12g}" for out, rows in counts]
        return pd.DataFrame(columns, self.table.index)


def checked_specification(lsl: Any, usl: Any) -> Specification:
    for name, limit in (("lsl", lsl), ("usl", usl)):
        if limit is not None and not (isinstance(limit, Real) and np.isfinite(float(limit))):
            raise InputError(f"{name} must be one finite number in y's units, not {limit!r:.80}.")
    if lsl is not None and usl is not None and lsl >= usl:
        raise InputError(f"lsl={lsl} must be smaller than usl={usl}. Swap them.")
    return None if lsl is None else float(lsl), None if usl is None else float(usl)


def sides_text(limits: Specification) -> str:
    named = zip(("below", "above"), limits, strict=True)
    return " or ".join(f"{word} {x:.12g}" for word, x in named if x is not None)


def basis_text(fit: Fitted, reading: str) -> str:
    """What the figures are about, as the start of a sentence."""
    words = "Under conditions like those in the data"
    if reading == POPULATION:
        names = " and ".join(fit.model.groupings)
        words += f", over the population of groups ({names}), future ones included"
    return words + ", and by the priors alone" * fit.model.spec.prior_only


def affordable(idata: InferenceData, by: By = True) -> InferenceData:
    """With fewer draws, if there are many distinct rows, or groups as wild as their priors."""
    query = query_of(open_fit(idata), None, by=by)
    if len(query.parts) > MAX_SHOWN_POOLS:
        raise InputError(
            f"Pooling by this column gives {len(query.parts):,} results, and at most "
            f"{MAX_SHOWN_POOLS:,} can be shown. Choose a column with fewer values."
        )
    cells = 0 if query.reading.average and query.fit.model.spec.prior_only else CELLS
    return thinned(idata, max(LEAST_DRAWS, cells // len(query.kinds[0])))


def process_capability(
    idata: InferenceData, limits: Specification, by: By, progress: bool
) -> Capability:
    few, (lsl, usl) = affordable(idata, by), limits
    fit = open_fit(few)
    table = capability(few, lsl=lsl, usl=usl, by=by, progress=progress)
    seen, pools = fit.model.observations, query_of(fit, None, by=by).pools
    assert pools is not None
    out = (seen.y < (-np.inf if lsl is None else lsl)) | (seen.y > (np.inf if usl is None else usl))
    table["recorded_out"], table["rows"] = (
        np.bincount(pools.codes, seen.weight * x) for x in (out, 1)
    )
    return Capability(table, fit.size)
