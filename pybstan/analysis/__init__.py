"""Plain functions of a fit's InferenceData. None of them needs Stan."""
