"""A model without the rows that it has forgotten."""

from dataclasses import replace

import numpy as np

from pybstan.arrays import Array
from pybstan.errors import InputError
from pybstan.model.model import LEAST_DISCOUNT, Model
from pybstan.table.columns import as_factor


def remembered(model: Model) -> Model:
    """Drop and count the rows under `LEAST_DISCOUNT`. The rest set the default priors anew.

    Where only forgotten rows tell a design's columns apart, as when a level is no longer in use,
    the latest of them stay with no weight. The coefficient then lives on under its prior.
    """
    spec, table, discount = model.spec, model.table, model.discount
    if discount is not None:
        counts = discount >= LEAST_DISCOUNT
        kept = counts | _placeholders(model, counts)
        spec = replace(spec, forgotten=model.rows_seen - int(counts.sum()))
        table, discount = table[kept].copy(), (discount * counts)[kept]
        for name in (name for name, kind in spec.types.items() if kind == "label"):
            table[name] = as_factor(table[name])
    model = Model(replace(spec, reference_rows=len(table)), table, discount)
    y = model.observations.y[model.row_weight > 0]
    if len(np.unique(y)) < 2:
        raise InputError(
            f'The response "{model.response}" is constant in the {len(y):,} rows that are still '
            "remembered, so its spread cannot be estimated. Check the sensor, or bring forget= "
            "closer to 1."
        )
    return model


def _placeholders(model: Model, counts: Array) -> Array:
    """The forgotten rows that keep every design at full rank, and every grouping at two levels."""
    occurs = model.observations.weight > 0
    kept = counts & occurs
    for design in model.designs.values():
        for matrix in (design.matrix, *(group.matrix for group in design.groups)):
            # Directions of the columns' span that are all but zero in the kept rows.
            occurring = matrix * occurs[:, None]
            span = np.linalg.qr(occurring)[0]
            strength, axes = np.linalg.eigh(span[kept].T @ span[kept])
            unseen = span @ axes[:, strength < 1e-13]
            for _ in range(unseen.shape[1]):
                size = np.linalg.norm(unseen, axis=1)
                kept[latest := np.flatnonzero(size > size.max() / 2)[-1]] = True
                unseen -= np.outer(unseen @ unseen[latest], unseen[latest]) / size[latest] ** 2
        for group in design.groups:
            codes = group.codes
            if len(present := np.unique(codes[kept])) == 1:
                kept[np.flatnonzero(codes != present[0])[-1:]] = True
    return kept
