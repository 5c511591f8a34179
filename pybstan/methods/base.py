"""The one signature of every inference method."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np
import xarray as xr

from pybstan.arrays import Array
from pybstan.cluster.partitions import Partition
from pybstan.engine.draws import posterior_dataset
from pybstan.engine.layout import Layout
from pybstan.errors import InputError, Message, Setting, about_option, unknown
from pybstan.model.model import Model
from pybstan.model.posterior import SAMPLE_DIMS
from pybstan.progress import Progress


@dataclass(frozen=True)
class Request:
    """What a method is asked for. `options` holds every one of its options."""

    layout: Layout
    draws: int
    chains: int
    rng: np.random.Generator
    options: Mapping[str, Any]
    progress: Progress
    # For expectation propagation: where to work, and all the rows if the layout has a sample.
    executor: Any = None
    partitions: Sequence[Partition] = ()

    def stan_seed(self) -> int:
        return int(self.rng.integers(2**31 - 1))


@dataclass(frozen=True)
class Result:
    """A method's groups, and the figures that it reports about itself.

    `problems` is set by a method that has already checked its own convergence.
    """

    groups: dict[str, xr.Dataset]
    details: dict[str, Any]
    problems: list[str] | None = None


def result_of(request: Request, draws: Array, stats: Mapping[str, Array], **details: Any) -> Result:
    """A result from Stan-ordered draws and their statistics, chain after chain."""
    shape = (request.chains, request.draws)
    posterior = posterior_dataset(request.layout, draws.reshape(*shape, -1))
    sample_stats = xr.Dataset(
        {name: (SAMPLE_DIMS, values.reshape(shape)) for name, values in stats.items()},
        {dim: posterior[dim].values for dim in SAMPLE_DIMS},
    )
    return Result({"posterior": posterior, "sample_stats": sample_stats}, details)


@dataclass(frozen=True)
class Option:
    """A method's option: a switch, one of `choices`, or a number within `limits`."""

    default: Any
    kind: type = int
    limits: tuple[float, float] = (1, 10**6)
    choices: tuple[str, ...] = ()

    def checked(self, name: str, value: Any) -> Any:
        if self.kind is bool:
            if not isinstance(value, bool | np.bool_):
                raise InputError(f"{name} must be True or False, not {value!r}.")
            return bool(value)
        if self.choices:
            if not isinstance(value, str) or value not in self.choices:
                raise unknown(
                    Message("value of ", Setting(name, None, f"{name}=")), value, self.choices
                )
            return value
        low, high = self.limits
        number = isinstance(value, Integral if self.kind is int else Real)
        if not number or isinstance(value, bool) or not low <= value <= high:
            what = "a whole number" if self.kind is int else "a number"
            raise InputError(
                about_option(name, f"must be {what} from {low:,} to {high:,}, not {value!r}.")
            )
        return self.kind(value)


@dataclass(frozen=True)
class Method:
    """An inference method. `refusal` gives the reason why it cannot serve a model, or None."""

    name: str
    run: Callable[[Request], Result]
    options: Mapping[str, Option] = field(default_factory=dict)
    refusal: Callable[[Model], str | None] = lambda _: None
