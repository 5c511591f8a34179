"""pybstan beside brms's programs on the same CmdStan, and beside Bambi with nutpie.

The measure is the smallest bulk ESS per second of a warm fit: 4 chains of 1,000 draws, with each
tool's defaults. brms is charged only for Stan's own run, and not for R.
"""

import argparse
import json
import re
import shutil
import signal
import subprocess
import tempfile
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.timing import Timed, simulate, time_cmdstan, time_pybstan
from pybstan.stan.cache import executable
from pybstan.stan.process import cores
from tests.mixed_models import SLOPES

HERE = Path(__file__).parent
CONVERGED_ESS = 50
"""A peer with less has no posterior to compare."""
# Per family: brms's response and family, and Bambi's where it has the model.
PEERS = {
    "beta": (("y", "Beta()"), ("y", "beta")),
    "zero_inflated_beta": (("y", "zero_inflated_beta()"), None),
    "zero_one_inflated_beta": (("y", "zero_one_inflated_beta()"), None),
    "truncated_normal": (("y | trunc(0, 10)", "gaussian()"), ("truncated(y, 0, 10)", "gaussian")),
    "truncated_t": (("y | trunc(0, 10)", "student()"), ("truncated(y, 0, 10)", "t")),
    "ln3": (("y", "shifted_lognormal()"), None),
    "beta_mixture": (("y", "mixture(Beta(), Beta())"), None),
}
CORE = [(family, False) for family in ("beta", "zero_one_inflated_beta", "truncated_normal", "ln3")]
CORE.append(("beta", True))
PARTS = ("core", "small", "smooth", "first")


def brms_program(folder: Path, formula: str, family: str, rscript: str) -> Path:
    script = HERE / "brms_program.R"
    subprocess.run([rscript, script, folder, formula, family], check=True, capture_output=True)
    return executable(folder / "brms.stan", lambda _: None)


def brms(folder: Path, formula: str, family: str, rscript: str, seed: int, cap: float | None):
    """The timed fit, or None if it was stopped."""
    program = brms_program(folder, formula, family, rscript)
    found = time_cmdstan(program, json.loads((folder / "data.json").read_text()), seed, cap)
    if found is None:
        return None
    internal = re.compile(r"z_|zs_|Intercept|ordered_|lprior")
    return Timed(found.seconds, {k: v for k, v in found.draws.items() if not internal.match(k)})


def bambi(folder: Path, formula: str, family: str, python: str, seed: int, cap: float | None):
    # Without -P, the benchmarks beside the script would hide packages such as coverage.
    command = [
        python,
        "-P",
        HERE / "bambi_fit.py",
        folder,
        formula,
        family,
        str(seed),
        str(cap or 0),
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == -signal.SIGALRM:
        return None
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    saved = dict(np.load(folder / "bambi.npz"))
    return Timed(float(saved.pop("seconds")), saved)


@contextmanager
def written(family: str, grouped: bool, rows: int, seed: int) -> Iterator[tuple]:
    """A folder that holds the case's data.csv, then its formula, data and options."""
    formula, data, options = simulate(family, rows, (8 if rows < 200 else 40) * grouped, seed)
    with tempfile.TemporaryDirectory() as name:
        data.to_csv(Path(name) / "data.csv", index=False)
        yield Path(name), formula, data, options


def precompile(family: str, grouped: bool, rows: int, given: argparse.Namespace) -> None:
    response, own = PEERS[family][0]
    with written(family, grouped, rows, given.seed) as (folder, formula, _, _):
        brms_program(folder, response + formula[1:], own, given.rscript)


def compare(family: str, grouped: bool, rows: int, given: argparse.Namespace) -> tuple[str, float]:
    """A line of the table, and the ratio to the better of the peers that finished."""
    cells, rates, gaps = [], [], []
    with written(family, grouped, rows, given.seed) as (folder, formula, data, options):
        time_pybstan("y ~ 1", data[:50], 0, draws=10, method="laplace", **options)
        ours = time_pybstan(formula, data, given.seed, **options)
        tools = zip((brms, bambi), PEERS[family], (given.rscript, given.python), strict=True)
        for peer, model, tool in tools:
            if model is None:
                cells.append("")
            elif found := peer(
                folder, model[0] + formula[1:], model[1], tool, given.seed, given.cap
            ):
                cells.append(f"{found.rate:,.0f}")
                rates.append(found.rate)
                if found.rate * found.seconds > CONVERGED_ESS:
                    gaps.append(ours.distance(found, _slopes(ours, found))[0])
            else:
                cells.append(f"stopped at {given.cap:.0f} s")
    ratio = ours.rate / max(rates, default=np.nan)
    row = [family + ", groups" * grouped, f"{rows:,}", f"{ours.seconds:.1f}", f"{ours.rate:,.0f}"]
    row += [*cells, f"{ratio:.3g}", f"{max(gaps):.2f}" if gaps else ""]
    return f"| {' | '.join(row)} |", ratio


def smooth(rows: int, given: argparse.Namespace) -> str:
    """A beta's mean along s(x), with ten basis functions in both tools."""
    rng, formula = np.random.default_rng(given.seed), "y ~ s(x, k=10)"
    x = rng.uniform(0, 6, rows)
    mu = expit(np.sin(x))
    data = pd.DataFrame({"x": x, "y": rng.beta(20 * mu, 20 * (1 - mu))})
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder) / "data.csv", index=False)
        theirs = brms(Path(folder), formula, "Beta()", given.rscript, given.seed, None)
    ours = time_pybstan(formula, data, given.seed)
    return (
        f"A smooth on {rows:,} rows: pybstan {ours.rate:,.0f} in {ours.seconds:.1f} s, brms "
        f"{theirs.rate:,.0f} in {theirs.seconds:.1f} s, ratio {ours.rate / theirs.rate:.1f}"
    )


def first_answer(given: argparse.Namespace) -> str:
    """The wait for a beta regression on 50 rows, with a formula that no tool has seen."""
    with written("beta", False, 50, given.seed) as (folder, _, data, _):
        formula = "y ~ x1 * x2 + x3"
        brms_program(folder, formula, "Beta()", given.rscript)
        generating = time.perf_counter()
        brms_program(folder, formula, "Beta()", given.rscript)
        # The second call finds the program cached, so it times R alone. A comment forces a compile.
        with (folder / "brms.stan").open("a") as source:
            source.write(f"// {time.time()}\n")
        program = executable(folder / "brms.stan", lambda _: None)
        time_cmdstan(program, json.loads((folder / "data.json").read_text()), given.seed)
        theirs = time.perf_counter() - generating
        shutil.rmtree(program.parent)
        warm = bambi(folder, formula, "beta", given.python, given.seed, None).seconds
    ours = time_pybstan(formula, data, given.seed).seconds
    return f"First answer: pybstan {ours:.2f} s, brms {theirs:.1f} s, Bambi {warm:.1f} s"


def _slopes(ours: Timed, peer: Timed) -> dict[str, str]:
    first, labels = ("mu1", "b_mu1") if "phi1" in ours.draws else ("mu", "b"), {}
    for i, name in enumerate(SLOPES, 1):
        labels[f"{first[0]}_coef[{name}]"] = name if name in peer.draws else f"{first[1]}.{i}"
    return labels | {
        name: name for name in ("phi", "sigma") if name in ours.draws and name in peer.draws
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--rscript", required=True, help="an Rscript that has brms")
    parser.add_argument("--python", required=True, help="a Python that has Bambi and nutpie")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--families", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--cap", type=float, default=900, help="seconds, for a peer")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    parts = {"core": [(*one, 2000) for one in CORE]}
    parts["small"] = [(family, grouped, 50) for family in PEERS for grouped in (False, True)]
    for part in (part for part in given.parts if part in parts):
        cases = [(*case, given) for case in parts[part] if case[0] in given.families]
        with ThreadPoolExecutor(cores()) as pool:
            list(pool.map(lambda case: precompile(*case), cases))
        print("| model | rows | pybstan, s | pybstan | brms | Bambi | ratio | largest gap, sds |")
        print("|---" * 8 + "|")
        ratios = []
        for line, ratio in (compare(*case) for case in cases):
            print(line, flush=True)
            ratios.append(ratio)
        print(f"Geometric mean of the ratios: {np.exp(np.log(ratios).mean()):.3g}")
    if "smooth" in given.parts:
        print(smooth(200, given), flush=True)
    if "first" in given.parts:
        print(first_answer(given))


if __name__ == "__main__":
    main()
