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
from pathlib import Path

import numpy as np

from benchmarks.timing import SLOPES, Timed, simulate, time_cmdstan, time_pybstan
from pybstan.stan.cache import executable

HERE = Path(__file__).parent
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
HEADLINE = [
    (family, False) for family in ("beta", "zero_one_inflated_beta", "truncated_normal", "ln3")
]
HEADLINE.append(("beta", True))


def brms(folder: Path, formula: str, family: str, rscript: str, seed: int, cap: float | None):
    """The timed fit or None, and the time before it can start."""
    began = time.perf_counter()
    subprocess.run(
        [rscript, HERE / "brms_program.R", folder, formula, family], check=True, capture_output=True
    )
    with (folder / "brms.stan").open("a") as source:
        source.write(f"// {time.time()}\n")  # Defeats the cache: a new formula needs a compile.
    program = executable(folder / "brms.stan", lambda _: None)
    setup = time.perf_counter() - began
    found = time_cmdstan(program, json.loads((folder / "data.json").read_text()), seed, cap)
    shutil.rmtree(program.parent)
    if found is None:
        return None, setup
    shown = {
        k: v for k, v in found.draws.items() if not re.match(r"(z_|Intercept|ordered_|lprior)", k)
    }
    return Timed(found.seconds, shown), setup


def bambi(folder: Path, formula: str, family: str, python: str, seed: int, cap: float | None):
    command = [python, HERE / "bambi_fit.py", folder, formula, family, str(seed), str(cap or 0)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == -signal.SIGALRM:
        return None, np.nan
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    saved = dict(np.load(folder / "bambi.npz"))
    seconds, first = float(saved.pop("seconds")), float(saved.pop("first"))
    return Timed(seconds, saved), first


def compare(family: str, grouped: bool, rows: int, given: argparse.Namespace) -> str:
    formula, data, options = simulate(family, rows, (8 if rows < 200 else 40) * grouped, given.seed)
    time_pybstan("y ~ 1", data[:50], 0, **options)
    ours = time_pybstan(formula, data, given.seed, **options)
    whole = rows == 2000 and (family, grouped) in HEADLINE
    cap = None if whole else max(given.patience * ours.seconds, 20)
    cells, rates, gaps, firsts = [], [], [], []
    with tempfile.TemporaryDirectory() as name:
        data.to_csv(Path(name) / "data.csv", index=False)
        for peer, model, tool in zip(
            (brms, bambi), PEERS[family], (given.rscript, given.python), strict=True
        ):
            if model is None:
                cells.append("no such model")
                continue
            found, setup = peer(Path(name), model[0] + formula[1:], model[1], tool, given.seed, cap)
            if found is None:
                # A peer that was stopped is credited with pybstan's ESS at that moment.
                cells.append(f"stopped at {cap:.0f} s")
                rates.append((ours.rate * ours.seconds / cap, "over "))
                continue
            cells.append(f"{found.rate:,.0f}")
            rates.append((found.rate, ""))
            firsts.append(found.seconds + setup)
            gaps.append(ours.distance(found, _slopes(ours, found))[0])
    rate, bound = max(rates)
    row = [
        family + ", groups" * grouped,
        f"{rows:,}",
        f"{ours.rate:,.0f}",
        *cells,
        f"{bound}{ours.rate / rate:.1f}",
    ]
    row.append(f"{max(gaps):.2f}" if gaps else "")
    row.append(f"{ours.seconds:.1f} / {min(firsts):.0f}" if firsts else f"{ours.seconds:.1f}")
    return f"| {' | '.join(row)} |"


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
    parser.add_argument("--rows", type=int, nargs="+", default=[50, 2000, 20_000])
    parser.add_argument("--families", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--groups", type=int, nargs="+", choices=(0, 1), default=[0, 1])
    parser.add_argument(
        "--patience",
        type=float,
        default=10,
        help="but for the five headline cases, stop a peer at this many times pybstan's time",
    )
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| model | rows | pybstan | brms | Bambi | ratio | largest gap, sds | first answer, s |")
    print("|---" * 8 + "|")
    for rows in given.rows:
        for family in given.families:
            for grouped in given.groups:
                print(compare(family, bool(grouped), rows, given), flush=True)


if __name__ == "__main__":
    main()
