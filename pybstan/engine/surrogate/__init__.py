"""A stand-in for the log-likelihood near the posterior, so that NUTS need not read the rows.

The priors stay exact. The surrogate is a polynomial in the model's values, fitted to Stan's own
gradients. The effects of many groups are integrated out of it first, and drawn afterwards. The true
log-likelihood then gives each draw its importance weight, in ``methods/reweighting.py``.
"""
