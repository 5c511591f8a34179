"""A model's definition: family, terms, priors and rows. Nothing here knows a sampler."""
