"""``ar()``: the normal scores of y's CDF follow a stationary AR(p) (Guolo and Varin 2014)."""

from functools import cached_property
from math import comb

import numpy as np

from pybstan.errors import InputError
from pybstan.formula.autoregression import Dependence
from pybstan.model.copula import fitted_ends
from pybstan.model.least_squares import RoughFit
from pybstan.model.priors.distributions import Prior
from pybstan.model.priors.in_force import STATIONARY, PriorFactor, PriorInForce, in_force
from pybstan.model.readable import Readable
from pybstan.model.terms.base import Term

AR = "ar"
"""The posterior's variable, with the dimension `LAG`."""
LAG = "ar_lag"


class Autocorrelation(Term):
    """It belongs to no parameter's predictor."""

    @property
    def dependence(self) -> Dependence:
        assert self.model.dependence is not None
        return self.model.dependence

    @property
    def variable(self) -> str:
        return AR

    @cached_property
    def labels(self) -> list[str]:
        return [f"{AR}[{lag + 1}]" for lag in range(self.dependence.lags)]

    def prior_keys(self) -> dict[str, list[str]]:
        return {AR: self.labels} | {label: [label] for label in self.labels}

    def default_priors(self, rough: RoughFit, factor: PriorFactor | None) -> list[PriorInForce]:
        """Flat over the stationary processes. A coefficient cannot pass the given limit there."""
        *earlier, last = self.labels
        for label in earlier:
            if label in self.stated and not self.stated[label].location_scale:
                raise InputError(
                    f'"{label}" takes a normal, student_t or cauchy prior. Only the last lag, '
                    f'"{last}", can be bounded or fixed apart from the others.'
                )
        priors = []
        for lag, label in enumerate(self.labels, 1):
            limit = comb(len(self.labels), lag)
            # With other lags, the stationary region shapes the prior of each.
            cut = {"about": label + STATIONARY} if earlier else {}
            priors.append(in_force(label, Prior("uniform", (-limit, limit)), -limit, limit, **cut))
        return priors

    def readable(self, program: Readable) -> None:
        lags, last = len(self.labels), program.priors[self.labels[-1]]
        program.names |= {label: f"{AR}[{j}]" for j, label in enumerate(self.labels, 1)}
        partial = [in_force(label, Prior("uniform", (-1, 1)), -1, 1) for label in self.labels[:-1]]
        program.declare("ar_partial", [*partial, last])
        program.add("transformed", f"vector[{lags}] {AR} = ar_coefficients(ar_partial);")
        program.state_priors(self.labels)
        if lags > 1:
            program.add("priors", "target += ar_log_determinant(ar_partial);")
        if not len(program.rows):
            return
        line = self.model.counted_timeline
        ends, order = fitted_ends(self.model), np.searchsorted(program.rows, line.order) + 1
        program.given("array[N] int<lower=1>", "ar_order", order, "The rows by series and time.")
        gaps = np.maximum(line.gaps, 0)
        program.given(
            "array[N] int<lower=0>", "ar_gap", gaps, "Steps since the last; 0 at a start."
        )
        program.per_row("ar_low", ends.low, "The score lies between those of these values of y.")
        program.per_row("ar_high", ends.high)
        if latent := int((~ends.exact[program.rows]).sum()):
            kind = f"vector<lower=0, upper=1>[{latent}]"
            program.add("parameters", f"{kind} ar_latent;", "Each latent score's quantile.")
        else:
            program.add("locals", "vector[0] ar_latent;")

    def equations(self) -> tuple[list[str], list[str]]:
        own, lagged = self.dependence, (f"{x} * z[t - {k}]" for k, x in enumerate(self.labels, 1))
        within = f", within each {own.series}" if own.series else ""
        return [], [
            f"z = inv_Phi(CDF(y)), in steps t of {self.model.step} in {own.time}{within}",
            f"z[t] = {' + '.join(lagged)} + noise, stationary with variance 1",
        ]
