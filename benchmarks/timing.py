"""What the speed comparisons share: the data, a timed fit, and a plain run of CmdStan."""

import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

import pybstan as pb
from pybstan.model.posterior import labelled_draws
from pybstan.stan.process import cores
from tests.cases import CASES
from tests.mixed_models import SLOPES


def simulate(family: str, rows: int, groups: int, seed: int, slopes: dict = SLOPES):
    """A formula, data and options for a family's case. Beta types lie on (0, 1)."""
    case, rng = CASES[family], np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(rows, len(slopes))), columns=list(slopes))
    eta = case.intercept + case.slope * data.to_numpy() @ list(slopes.values())
    terms, options = list(slopes), case.arguments
    if groups:
        data["g"] = np.arange(rows) % groups
        eta += case.slope * rng.normal(size=groups)[data.g]
        terms.append("(1 | g)")
    data["y"] = case.draw(eta, rng)
    if options.get("bounds") == (10, 50):
        data["y"], options["bounds"] = (data.y - 10) / 40, (0, 1)
    return "y ~ " + " + ".join(terms) if case.slope else "y ~ 1", data, options


@dataclass(frozen=True)
class Timed:
    """A fit's wall time, and each quantity's draws as (chain, draw)."""

    seconds: float
    draws: dict[str, np.ndarray]

    @property
    def rate(self) -> float:
        """The smallest bulk ESS per second."""
        return float(array_stats.ess(np.stack(list(self.draws.values()))).min() / self.seconds)

    def distance(self, other: Timed, labels: dict[str, str]) -> tuple[float, float]:
        """The largest gap between means, in sds, and the largest relative gap between sds."""
        pairs = [(self.draws[own], other.draws[theirs]) for own, theirs in labels.items()]
        means = max(abs(a.mean() - b.mean()) / a.std() for a, b in pairs)
        return means, max(abs(b.std() / a.std() - 1) for a, b in pairs)


def time_pybstan(formula, data, seed: int, **options) -> Timed:
    began = time.perf_counter()
    idata = pb.fit(formula, data, seed=seed, progress=False, **options)
    seconds = time.perf_counter() - began
    return Timed(seconds, dict(zip(*labelled_draws(idata.posterior), strict=True)))


def time_cmdstan(program: Path, data: dict, seed: int, cap: float | None = None) -> Timed | None:
    """Four chains at Stan's defaults. Reading the draws is not counted. None if over `cap`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "data.json").write_text(json.dumps(data))
        command = (
            f"sample num_chains=4 data file=data.json random seed={seed} num_threads={cores()}"
        )
        began = time.perf_counter()
        try:
            subprocess.run(
                [program, *command.split()],
                cwd=folder,
                capture_output=True,
                check=True,
                timeout=cap,
            )
        except subprocess.TimeoutExpired:
            return None
        seconds = time.perf_counter() - began
        chains = [pd.read_csv(path, comment="#") for path in sorted(folder.glob("output_*.csv"))]
    names = [name for name in chains[0] if not name.endswith("__")]
    return Timed(seconds, {name: np.stack([chain[name] for chain in chains]) for name in names})
