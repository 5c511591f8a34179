"""The HTML report."""

from pybstan.reporting.page import report

__all__ = ["report"]
