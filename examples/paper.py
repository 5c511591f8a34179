"""Redraw Figures 1 to 8 and Table 1 of Dedecius and Ettler into output/paper/.

The paper's captions give no parameter values for Figures 2, 3 and 6, so those are chosen here.
Its rolling-mill points are only drawn, so Figures 7 and 8 and the table use simulated ones.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import pybstan as pb
from pybstan import distributions as laws
from pybstan.plots.style import CHAINS, canvas, footnote

OUT = Path("output/paper")
OUT.mkdir(parents=True, exist_ok=True)
CENTRED, UNIT = np.linspace(-0.6, 0.6, 1201), np.linspace(0.002, 0.998, 499)
HALF = {"lower": -0.5, "upper": 0.5}
SIMULATED = "simulated at the paper's maximum-likelihood values"


def densities(title, x, *panels):
    """One panel for each mapping of labels to laws."""
    figure, all_axes = canvas(len(panels), len(panels), width=3 + 2.6 * len(panels))
    figure.suptitle(title)
    for axes, curves in zip(all_axes, panels, strict=True):
        for (label, law), colour in zip(curves.items(), CHAINS, strict=False):
            axes.plot(x, law.pdf(x), color=colour, label=label)
        axes.set(xlabel="x", ylabel="density", ylim=(0, 1.3 * min(axes.get_ylim()[1], 4.2)))
        axes.legend(frameon=False, fontsize=9, ncols=3 - len(panels), loc="upper center")
    return figure


def rectangular(*settings):
    return {
        f"θ = {theta}, μ = {mu}, φ = {phi}": laws.BetaRectangular(mu=mu, phi=phi, theta=theta)
        for theta, mu, phi in settings
    }


triangles = {f"mode {m}": laws.Triangular(mode=m, **HALF) for m in (-0.4, 0, 0.25)}
shapes = [(0.5, 0.5), (1, 1), (2, 2), (2, 5), (5, 2)]
betas = {f"α = {a}, β = {b}": laws.Beta(mu=a / (a + b), phi=a + b) for a, b in shapes}
inflated = laws.ZeroOneInflatedBeta(mu=0.4, phi=5, theta=0.6, p=0.3)
normals = {f"σ = {s}": laws.TruncatedNormal(mu=0, sigma=s, **HALF) for s in (0.1, 0.2, 0.4, 1)}
figures = [
    densities("Figure 1. Uniform", CENTRED, {"U(-0.5, 0.5)": laws.Uniform(**HALF)}),
    densities("Figure 2. Triangular", CENTRED, triangles),
    densities("Figure 3. Beta", UNIT, betas),
    densities(
        "Figure 4. Beta-rectangular",
        UNIT,
        rectangular((0, 0.5, 10), (0.5, 0.5, 10), (1, 0.5, 10)),
        rectangular((0.25, 0.3, 30), (0.5, 0.6, 30), (0.75, 0.9, 30)),
    ),
    densities(
        "Figure 5. Zero-one-inflated beta", UNIT, {"θ = 0.6, p = 0.3, μ = 0.4, φ = 5": inflated}
    ),
    densities("Figure 6. Truncated normal", CENTRED, normals),
]
figures[4].axes[0].stem([0, 1], inflated.mass([0, 1]), basefmt=" ")
footnote(figures[4], ["The stems are point masses: probabilities, not densities."])

idata = pb.fit("control ~ time", pb.datasets.load("rolling_mill"), family="beta", seed=1)
curve, histograms = pb.plots.fit(idata), pb.plots.posterior(idata, "mu_coef")
curve.axes[0].set_title(f"Figure 7. Rolling mill, {SIMULATED}", fontsize=9)
histograms.suptitle(f"Figure 8. Rolling mill, {SIMULATED}", fontsize=9)
histograms.set_figheight(3)
for number, figure in enumerate([*figures, curve, histograms], 1):
    figure.savefig(OUT / f"figure{number}.png", dpi=130)

PRINTED = {
    "Intercept": [-5.799, 1.001, 5.486e-3, -5.802, -7.762, -3.827, 0.548, -5.866],
    "time": [0.110, 1.005, 5.177e-3, 0.113, -1.853, 2.075, 0.515, 0.115],
}
ROWS = ["mean", "sd", "MC error", "median", "2.5%", "97.5%", "MC error / sd, %", "ML, simulated at"]
summary, columns = pb.summary(idata), {}
for i, (term, printed) in enumerate(PRINTED.items()):
    row = summary.loc[f"mu_coef[{term}]"]
    median = float(idata["posterior"]["mu_coef"].sel(mu_term=term).median())
    found = [row["mean"], row.sd, row.mcse, median, row.lower, row.upper, 100 * row.mcse / row.sd]
    columns |= {f"beta{i} printed": printed, f"beta{i} pybstan": [*found, np.nan]}
table = pd.DataFrame(columns, ROWS)
table.to_csv(OUT / "table1.csv", float_format="%.4g")
print(f"Table 1 as printed, and refitted on 20 points {SIMULATED}")
print(table.to_string(float_format="{:.4g}".format, na_rep=""))
phi = summary.loc["phi"]
print(f"phi: {phi['mean']:.0f} ({phi.lower:.0f} to {phi.upper:.0f}); simulated at 2578")
print(f"The printed sds near 1 are a mistake: see docs/errata.md. Wrote {OUT}/.")
