"""A fit with the analyses that several parts of its report share, each made once."""

from dataclasses import dataclass
from functools import cached_property

from arviz_stats.utils import ELPDData

from pybstan.analysis.cross_validation import cross_validate
from pybstan.analysis.diagnosis import Diagnosis, diagnose
from pybstan.model.model import FIT_IN_MEMORY, Model
from pybstan.results.fitted import Fitted, InferenceData, open_fit

LOO_CELLS = 8 * 10**6
LEAST_LOO_DRAWS = 1000


@dataclass(frozen=True)
class Study:
    idata: InferenceData
    fit: Fitted
    progress: bool

    @classmethod
    def of(cls, idata: InferenceData, progress: bool) -> Study:
        fit = open_fit(idata)
        fit.model.check_whole("A report", FIT_IN_MEMORY)
        return cls(idata, fit, progress)

    @property
    def model(self) -> Model:
        return self.fit.model

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return diagnose(self.idata, progress=self.progress)

    @cached_property
    def loo(self) -> tuple[ELPDData, list[str]]:
        """The result of `loo` and its warnings, from fewer draws if there are many rows."""
        draws = max(LEAST_LOO_DRAWS, LOO_CELLS // len(self.model.table))
        return cross_validate(self.fit.thinned(draws), self.progress)
