"""The default NUTS path beside a plainly written Stan beta regression at Stan's defaults."""

import argparse
from pathlib import Path

from benchmarks.timing import SLOPES, simulate, time_cmdstan, time_pybstan
from pybstan.stan.cache import executable


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    formula, data, options = simulate("beta", arguments.rows, 0, arguments.seed)
    program = executable(Path(__file__).with_name("plain_beta.stan"))
    time_pybstan(formula, data[:50], 0, **options)
    ours = time_pybstan(formula, data, arguments.seed, **options)
    given = {
        "N": len(data),
        "K": len(SLOPES),
        "X": data[list(SLOPES)].values.tolist(),
        "y": data.y.tolist(),
    }
    plain = time_cmdstan(program, given, arguments.seed)
    labels = {f"mu_coef[{name}]": f"b.{i}" for i, name in enumerate(SLOPES, 1)}
    means, sds = ours.distance(plain, labels | {"mu_coef[Intercept]": "intercept", "phi": "phi"})
    print(
        f"pybstan {ours.rate:.0f} ESS/s, plain Stan {plain.rate:.0f}: {ours.rate / plain.rate:.1f}x"
    )
    print(f"Means differ by at most {means:.2f} sd, and sds by {sds:.0%}.")


if __name__ == "__main__":
    main()
