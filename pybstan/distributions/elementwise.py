"""Running a careful formula on only the elements where a quick one falls short."""

from collections.abc import Callable
from dataclasses import fields
from functools import cached_property
from typing import Any

import numpy as np

# A float or an array of floats. NumPy moves between the two freely, which its types cannot say.
type Values = Any

# Below this, a probability is near enough to underflow to be computed on the log scale.
TINY = 1e-200
# A difference smaller than this share of its terms has lost too many digits.
CANCELLED = 1e-3


class Parametric:
    """A dataclass whose fields are arrays that broadcast together."""

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The broadcast shape of the parameters."""
        return np.broadcast_shapes(*map(np.shape, self._parameters().values()))

    @cached_property
    def _names(self: Any) -> tuple[str, ...]:
        return tuple(field.name for field in fields(self))

    def _parameters(self) -> dict[str, Values]:
        return {name: getattr(self, name) for name in self._names}

    def _map(self: Any, function: Callable[[Values], Values]) -> Any:
        """The object on a selection of its parameters' elements, which need no second check."""
        selected = object.__new__(type(self))
        parameters = {k: function(v) for k, v in self._parameters().items()}
        vars(selected).update(parameters, _names=self._names)
        return selected


def select(mask: Values, *arguments: Any) -> list[Any]:
    """Each array or parametric object, cut to the elements where `mask` holds."""
    mask = np.atleast_1d(mask)
    index = np.nonzero(mask)

    def pick(values: Values) -> Values:
        whole = np.shape(values) == mask.shape
        return (values if whole else np.broadcast_to(values, mask.shape))[index]

    def pick_parameter(values: Values) -> Values:
        return pick(values) if np.ndim(values) else values

    return [a._map(pick_parameter) if isinstance(a, Parametric) else pick(a) for a in arguments]


def column(whole: Parametric, place: int) -> Any:
    """The object at one place of its last axis, which stays, with length 1."""
    return whole._map(
        lambda values: values[..., [place]] if np.shape(values)[-1:] > (1,) else values
    )


def refine(values: Values, mask: Values, careful: Callable[..., Values], *arguments: Any) -> Values:
    """`values`, with `careful(*arguments)` in their place where `mask` holds."""
    if not np.any(mask):
        return values
    shape = np.broadcast_shapes(*map(np.shape, (values, mask, *arguments)))
    result, mask = np.full(shape, values, dtype=float), np.broadcast_to(mask, shape)
    result[mask] = careful(*select(mask, *arguments))
    return result
