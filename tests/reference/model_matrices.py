"""Generates formulas, and stores what R's model.matrix makes of them. The data are simulated.

Run it as ``python -m tests.reference.model_matrices RSCRIPT``. Two column spaces are equal, but for
chance, if they have one rank and leave the same residual sum of squares of a random vector.
"""

import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

ANSWERS = Path(__file__).with_name("model_matrices.csv")
IN_R = """
library(splines)
logit <- qlogis
files <- commandArgs(TRUE)
d <- read.csv(files[1], stringsAsFactors = TRUE)
answer <- function(text) tryCatch({
  frame <- model.frame(as.formula(text), d)
  fit <- qr(model.matrix(terms(frame), frame), tol = 1e-9)
  c(fit$rank, sum(qr.resid(fit, d$y)^2), sum(model.offset(frame)))
}, error = function(e) rep(NA, 3))
write.table(t(sapply(readLines(files[2]), answer)), sep = ",", row.names = FALSE, col.names = FALSE)
"""


def table():
    """Every cell of a, b and f has rows. Some cells of e with a or b have none."""
    i = np.arange(480)

    def wobble(k):
        return np.sin(k * (i + 1.0) ** 2)

    data = pd.DataFrame({"y": 0.5 + 0.4 * wobble(1), "x": 1 + wobble(2), "z": 2 * wobble(3)})
    data = data.assign(w=0.5 + 0.45 * wobble(4), k=i // 12 % 4, f=i // 6 % 2 == 0)
    data = data.assign(a=np.array(list("pqr"))[i % 3], b=np.array(list("uv"))[i // 3 % 2])
    e = np.array(list("lmn"))[i // 48 % 3]
    return data.assign(e=np.where((data.a == "q") & (e == "m"), "l", e))


def condition(rng, depth=2):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(
            ["x > 1", "z <= 0.5", "k == 1", "f", "a != 'q'", "x + z > 1", "k %% 2 == 0"]
        )
    form = rng.choice(["{} & {}", "{} | {}", "!{} & {}", "({} | {})", "{} & !{}"])
    return form.format(condition(rng, depth - 1), condition(rng, depth - 1))


def arithmetic(rng, depth=3):
    if depth == 0:
        return rng.choice(["x", "z", "w", "k", "2"])
    forms = [
        "{} + {}",
        "{} - {}",
        "{} * {}",
        "-{} * {}",
        "-({})^2 + {}",
        "({} - {})",
        "{} / 3 * {}",
    ]
    form = rng.choice([*forms, "{} * k %% 3 + {}", "2^-w * {} - {}", "{} * k %/% 2 - {}"])
    return form.format(arithmetic(rng, depth - 1), arithmetic(rng, depth - 1))


def right_side(rng, depth):
    if depth == 0 or rng.random() < 0.15:
        calls = ["log(w)", "logit(w)", "poly(z, 2)", "factor(k)", "bs(x, df = 4)", "scale(x)"]
        return rng.choice([*"xzwabfxzwabe", *calls][: 12 + 6 * (rng.random() < 0.3)])
    sums = ["{} + {}"] * 6 + [
        "{} - {}",
        "({} + {})",
        "({} + {} - 1)",
        "(1 + {} + {})",
        "{} + 0 + {}",
    ]
    products = ["{}:{}", "{} * {}", "{} * {}", "{} / {}", "({}) * ({})", "({} + {})^2", "({}):({})"]
    form = rng.choice([*sums, *products, "{} - (1 + {})", "-1 + {} + {}", "({} + z)^2:{}"])
    return form.format(right_side(rng, depth - 1), right_side(rng, depth - 1))


def formulas():
    rng = np.random.default_rng(1)
    sides = ["z + (x - 1)", "(x + z - 1)^2", "(x + z)^2:w", "(1 + x):z", "x - 0", "x - 1 + 1"]
    sides += ["I(x > 1 & f)", "I(k == 1 | f)", "I(x > 0.5 & z > 1)", "a * e", "a / e", "0 + a:e"]
    sides += ["x * a * e", "e * a * b", "x + offset(log(w)) + offset(z)", "x - (z - 1)", "+x + -1"]
    sides += [right_side(rng, rng.integers(1, 4)) for _ in range(450)]
    sides += [f"I({condition(rng)})" for _ in range(70)]
    sides += [f"I({arithmetic(rng, rng.integers(1, 4))})" for _ in range(50)]
    return [f"y ~ {side}" for side in dict.fromkeys(sides)]


def main(rscript):
    with tempfile.TemporaryDirectory() as folder:
        data, texts = Path(folder, "data.csv"), Path(folder, "formulas.txt")
        table().replace({"f": {True: "TRUE", False: "FALSE"}}).to_csv(data, index=False)
        texts.write_text("\n".join(formulas()) + "\n")
        Path(folder, "answer.R").write_text(IN_R)
        lines = subprocess.check_output([rscript, Path(folder, "answer.R"), data, texts])
    answers = pd.read_csv(io.BytesIO(lines), names=["rank", "rss", "offset"])
    answers.set_axis(pd.Index(formulas(), name="formula")).to_csv(ANSWERS)


if __name__ == "__main__":
    main(sys.argv[1])
