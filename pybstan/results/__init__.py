"""A fit: its InferenceData groups, its record, its convergence, and its file."""
