"""Simulate dryers.csv and households.csv, for the guides."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit


def dryers(rng: np.random.Generator) -> pd.DataFrame:
    """48 lots of five sacks. Dryer C leaves more moisture, and B fails from lot 45 on."""
    lot = np.arange(1, 49).repeat(5)
    dryer, feed = np.array(list("ABC"))[lot % 3], rng.uniform(8, 14, len(lot)).round(1)
    shift = 0.16 * (dryer == "C") + 0.45 * ((dryer == "B") & (lot >= 45))
    mu = expit(logit(0.018) + 0.06 * (feed - 11) + shift + rng.normal(0, 0.04, 49)[lot])
    moisture = 100 * rng.beta(8000 * mu, 8000 * (1 - mu))
    return pd.DataFrame({"lot": lot, "dryer": dryer, "feed": feed, "moisture": moisture.round(3)})


def households(rng: np.random.Generator) -> pd.DataFrame:
    """800 households in 20 districts, with uneven samples. Nobody spends under 150."""
    sizes = rng.lognormal(0, 0.8, 20)
    district = np.sort(rng.choice(20, 800, p=sizes / sizes.sum()))
    members = 1 + rng.poisson(2.5, 800)
    mu = 5.2 + 0.12 * members + rng.normal(0, 0.25, 20)[district]
    spending = (150 + rng.lognormal(mu, 0.45)).round(1)
    names = [f"D{number + 1:02}" for number in district]
    return pd.DataFrame({"district": names, "members": members, "spending": spending})


for make in (dryers, households):
    path = Path(__file__).with_name(f"{make.__name__}.csv")
    make(np.random.default_rng(1)).to_csv(path, index=False)
