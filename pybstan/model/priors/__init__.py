"""Priors: their distributions, what they are about, and which the user stated."""
