"""What every distribution offers, and the checks of its parameters."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from pybstan.distributions.elementwise import CANCELLED, TINY, Parametric, Values, refine
from pybstan.errors import InputError, listing


def _floats(name: str, values: object) -> Values:
    try:
        return np.asarray(values, dtype=float)[()]
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a number or an array of numbers: {error}.") from error


class Distribution(Parametric, ABC):
    """A probability distribution whose parameters are numbers or arrays that broadcast together.

    Every method returns the broadcast shape of its arguments and the parameters, or a scalar if
    all are scalars. A missing `y` gives NaN. Invalid parameters raise `InputError`.

    Notes
    -----
    A subclass implements the methods with a leading underscore. They receive float arrays, run with
    floating-point warnings off, and may return any shape that broadcasts to the full one.

    Examples
    --------
    >>> from pybstan.distributions import Uniform
    >>> Uniform(lower=0, upper=[2, 4]).cdf(1)
    array([0.5 , 0.25])
    """

    # The value that stands for a parameter given as None.
    _if_none: ClassVar[dict[str, float]] = {}

    def __post_init__(self) -> None:
        for name, given in self._parameters().items():
            values = self._if_none.get(name) if given is None else given
            object.__setattr__(self, name, _floats(name, values))
        self._broadcast_shape()
        with np.errstate(all="ignore"):
            self._check()

    def support(self) -> tuple[Values, Values]:
        """The ends of the support, as read-only arrays of the distribution's shape."""
        lower, upper = (np.broadcast_to(end, self.shape)[()] for end in self._support())
        return lower, upper

    def pdf(self, y: Values) -> Values:
        """The density in y's units, or the mass where `y` is on an inflated bound."""
        return self._evaluate(lambda y: np.exp(self._logpdf(y)), y)

    def logpdf(self, y: Values) -> Values:
        """The log density in y's units, or the log mass where `y` is on an inflated bound."""
        return self._evaluate(self._logpdf, y)

    def cdf(self, y: Values) -> Values:
        """P(Y <= y)."""
        return self._evaluate(self._cdf, y)

    def logcdf(self, y: Values) -> Values:
        """log P(Y <= y), also where the probability underflows."""
        return self._evaluate(self._logcdf, y)

    def sf(self, y: Values) -> Values:
        """P(Y > y)."""
        return self._evaluate(self._sf, y)

    def logsf(self, y: Values) -> Values:
        """log P(Y > y), also where the probability underflows."""
        return self._evaluate(self._logsf, y)

    def mass(self, y: Values) -> Values:
        """P(Y == y), which is zero except on an inflated bound."""
        return self._evaluate(self._mass, y)

    def prob_below(self, y: Values) -> Values:
        """P(Y < y)."""
        return self._evaluate(self._prob_below, y)

    def log_interval(self, a: Values, b: Values) -> Values:
        """log P(a < Y <= b): the log-likelihood of a censored or rounded value.

        Either end may be infinite or outside the support. An empty interval gives -inf.
        """
        return self._evaluate(self._log_interval, a, b)

    def ppf(self, q: Values) -> Values:
        """The smallest y in the support with P(Y <= y) >= q."""
        return self._evaluate(lambda q: self._quantile(q, 1 - q), self._probability(q))

    def isf(self, q: Values) -> Values:
        """The smallest y in the support with P(Y > y) <= q."""
        return self._evaluate(lambda q: self._quantile(1 - q, q), self._probability(q))

    def mean(self) -> Values:
        """E[Y]."""
        return self._evaluate(self._mean)

    def var(self) -> Values:
        """The variance of Y."""
        return self._evaluate(self._var)

    def rvs(
        self,
        size: int | tuple[int, ...] | None = None,
        random_state: int | np.random.Generator | None = None,
    ) -> Values:
        """Random draws. Only a point mass puts a draw on a bound.

        Parameters
        ----------
        size : int or tuple of int, optional
            The shape of the result, to which the parameters must broadcast. By default, theirs.
        random_state : int or numpy.random.Generator, optional
            A seed, or the generator to draw from.
        """
        try:
            blank = np.broadcast_to(0, self.shape)
            shape = self.shape if size is None else np.broadcast_to(blank, size).shape
            rng = np.random.default_rng(random_state)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"rvs needs a size that the parameters' shape {self.shape} broadcasts to, and an "
                f"integer seed or a Generator, but got size={size!r} and "
                f"random_state={random_state!r}."
            ) from error
        with np.errstate(all="ignore"):
            return np.asarray(self._rvs(rng, shape))[()]

    @abstractmethod
    def _check(self) -> None: ...

    @abstractmethod
    def _logpdf(self, y: Values) -> Values: ...

    @abstractmethod
    def _cdf(self, y: Values) -> Values: ...

    @abstractmethod
    def _sf(self, y: Values) -> Values: ...

    @abstractmethod
    def _careful_interval(self, a: Values, b: Values) -> Values:
        """log P(a < Y <= b) for a < b, where a difference of CDFs cancels or underflows."""

    @abstractmethod
    def _invert(self, p: Values, q: Values) -> Values:
        """The quantile with p below and q above it. The smaller of the two is exact."""

    @abstractmethod
    def _mean(self) -> Values: ...

    @abstractmethod
    def _var(self) -> Values: ...

    def _support(self) -> tuple[Values, Values]:
        parameters = self._parameters()
        return parameters["lower"], parameters["upper"]

    def _mass(self, y: Values) -> Values:
        return 0.0

    def _prob_below(self, y: Values) -> Values:
        return self._cdf(y)

    def _logcdf(self, y: Values) -> Values:
        (lower, upper), dist, p = self._support(), type(self), self._cdf(y)
        result = refine(np.log(p), (p < TINY) & (y > lower), dist._far_logcdf, self, y)
        near_one = (p > 1 - CANCELLED) & (y < upper)
        return refine(result, near_one, lambda dist, y: np.log1p(-dist._sf(y)), self, y)

    def _logsf(self, y: Values) -> Values:
        (lower, upper), dist, q = self._support(), type(self), self._sf(y)
        result = refine(np.log(q), (q < TINY) & (y < upper), dist._far_logsf, self, y)
        near_one = (q > 1 - CANCELLED) & (y >= lower)
        return refine(result, near_one, lambda dist, y: np.log1p(-dist._cdf(y)), self, y)

    def _far_logcdf(self, y: Values) -> Values:
        return self._careful_interval(-np.inf, y)

    def _far_logsf(self, y: Values) -> Values:
        return self._careful_interval(y, np.inf)

    def _log_interval(self, a: Values, b: Values) -> Values:
        lower, upper = self._support()
        possible = (a < b) & (a < upper) & (b > lower)
        top = self._cdf(b)
        p = top - self._cdf(a)
        lost = possible & (p < CANCELLED * top + TINY)
        result = np.where(possible, np.log(p), -np.inf)
        return refine(result, lost, type(self)._careful_interval, self, a, b)

    def _quantile(self, p: Values, q: Values) -> Values:
        lower, upper = self._support()
        return np.where(p <= 0, lower, np.where(q <= 0, upper, self._inside(self._invert(p, q))))

    def _rvs(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Values:
        p = rng.uniform(2.0**-54, 1, shape)
        return self._inside(self._invert(p, 1 - p))

    def _inside(self, y: Values) -> Values:
        """Values that rounding put on a bound, moved to the nearest float inside."""
        lower, upper = self._support()
        return np.clip(y, np.nextafter(lower, np.inf), np.nextafter(upper, -np.inf))

    def _evaluate(self, function: Callable[..., Values], *given: Values) -> Values:
        arguments = [_floats("The argument", values) for values in given]
        shape = self._broadcast_shape(*arguments)
        with np.errstate(all="ignore"):
            result = np.asarray(function(*arguments))
        for missing in map(np.isnan, arguments):
            if missing.any():
                result = np.where(missing, np.nan, result)
        return (result if result.shape == shape else np.broadcast_to(result, shape).copy())[()]

    def _broadcast_shape(self, *arguments: Values) -> tuple[int, ...]:
        shapes = [(name, np.shape(values)) for name, values in self._parameters().items()]
        shapes += [("the argument", np.shape(values)) for values in arguments]
        try:
            return np.broadcast_shapes(*(shape for _, shape in shapes))
        except ValueError as error:
            found = ", ".join(f"{name} has {shape}" for name, shape in shapes if shape)
            raise InputError(
                f"{type(self).__name__} needs shapes that broadcast together, but {found}."
            ) from error

    def _probability(self, given: Values) -> Values:
        q = _floats("q", given)
        self._require((q >= 0) & (q <= 1), "0 <= q <= 1", q=q)
        return q

    def _require(self, holds: Values, rule: str, **shown: Values) -> None:
        """Raise an error that gives the first offending values unless `holds` is all true."""
        if np.all(holds):
            return
        broken = np.argwhere(~holds)
        first = tuple(broken[0])
        found = ", ".join(
            f"{name}={float(np.broadcast_to(values, np.shape(holds))[first])!r}"
            for name, values in shown.items()
        )
        if first:
            places = [int(i[0]) if len(i) == 1 else tuple(i.tolist()) for i in broken[:5]]
            found += f" ({len(broken):,} of {holds.size:,} values; index {listing(places)})"
        raise InputError(f"{type(self).__name__} needs {rule}, but got {found}.")

    def _require_between(self, low: float, high: float, **parameters: Values) -> None:
        for name, x in parameters.items():
            self._require((x > low) & (x < high), f"{low} < {name} < {high}", **{name: x})

    def _require_share(self, **parameters: Values) -> None:
        for name, x in parameters.items():
            self._require((x >= 0) & (x <= 1), f"0 <= {name} <= 1", **{name: x})

    def _require_finite_range(self) -> None:
        lower, upper = self._support()
        holds = (lower < upper) & np.isfinite(upper - lower)
        self._require(holds, "finite bounds with lower < upper", lower=lower, upper=upper)
