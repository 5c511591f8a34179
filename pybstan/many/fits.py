"""The result of `fit_many`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from pybstan.analysis.estimates import summary
from pybstan.many.keys import Key, parts_of
from pybstan.results.fitted import InferenceData


@dataclass(frozen=True, eq=False, repr=False)
class Fits(Mapping[Key, InferenceData]):
    """A mapping from each group's key to its fit, in the order of the keys.

    Attributes
    ----------
    failures
        Why each group that has no fit could not be fitted.
    problems
        The problems of each fit that failed its diagnostics. These fits are in the mapping.
    seed
        The seed from which the groups' seeds derive.
    reused
        The keys whose fits were read from `out`.
    dropped
        How many rows without a key ``missing="drop"`` removed.
    """

    fits: dict[Key, InferenceData]
    by: tuple[str, ...]
    failures: dict[Key, str]
    problems: dict[Key, list[str]]
    seed: int
    reused: tuple[Key, ...]
    dropped: int

    def __getitem__(self, key: Key) -> InferenceData:
        return self.fits[key]

    def __iter__(self) -> Iterator[Key]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    def __repr__(self) -> str:
        return (
            f"<{len(self):,} fits by {', '.join(self.by)}: {len(self.problems):,} failed their "
            f"diagnostics; {len(self.failures):,} more groups could not be fitted>"
        )

    def summary(self, *, prob: float = 0.95) -> pd.DataFrame:
        """Every fit's `summary`, indexed by key and label, and `ok`: it passed its diagnostics."""
        tables = {
            key: summary(fit, prob=prob).assign(ok=key not in self.problems)
            for key, fit in self.items()
        }
        index = pd.MultiIndex.from_tuples(
            [(*parts_of(key), label) for key, table in tables.items() for label in table.index],
            names=[*self.by, "label"],
        )
        return pd.concat(list(tables.values()) or [pd.DataFrame()]).set_axis(index)
