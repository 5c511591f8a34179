"""Speed only: a definition in coordinates that are easy to sample, with exact Jacobians."""
