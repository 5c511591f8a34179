"""From a table and formulas to a checked model, its Stan data, and the record kept with a fit."""
