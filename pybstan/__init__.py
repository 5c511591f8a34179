"""Bayesian regression for bounded data, in Python on Stan."""
