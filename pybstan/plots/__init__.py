"""Pictures of a fit. Each function takes the fit first and returns a Matplotlib figure.

A notebook shows the figure under its cell. Elsewhere, ``savefig`` writes it and ``show`` opens it.

Examples
--------
>>> import pybstan as pb
>>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
>>> pb.plots.fit(idata).axes[0].get_xlabel()
'income'
"""

from pybstan.plots.chains import ranks, trace
from pybstan.plots.checks import k_hat, residual_order, residual_qq
from pybstan.plots.control import control_chart
from pybstan.plots.curves import fit
from pybstan.plots.forecasts import forecast
from pybstan.plots.intervals import coefficients, effect
from pybstan.plots.marginals import posterior, prior_posterior
from pybstan.plots.return_periods import return_levels
from pybstan.plots.shape import predictive_check
from pybstan.plots.specification import capability

__all__ = [
    "capability",
    "coefficients",
    "control_chart",
    "effect",
    "fit",
    "forecast",
    "k_hat",
    "posterior",
    "predictive_check",
    "prior_posterior",
    "ranks",
    "residual_order",
    "residual_qq",
    "return_levels",
    "trace",
]
