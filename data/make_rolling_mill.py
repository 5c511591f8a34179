"""Simulate rolling_mill.csv at the maximum-likelihood values that Dedecius and Ettler report."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

time = np.arange(1, 21)
mu, phi = expit(-5.866 + 0.115 * time), 2578
control = np.random.default_rng(0).beta(mu * phi, (1 - mu) * phi)
table = pd.DataFrame({"time": time, "control": control.round(6)})
table.to_csv(Path(__file__).with_name("rolling_mill.csv"), index=False)
