"""One fit per group of rows, on this machine's cores or on a cluster."""

from pybstan.many.fits import Fits
from pybstan.many.groups import fit_many

__all__ = ["Fits", "fit_many"]
