"""The header is the line that holds the model's columns, however their case and spaces differ."""

from collections.abc import Collection, Iterable, Sequence

from pybstan.table.labels import folded

SEARCHED = 200
"""How many lines the header is looked for in."""


def fitness(cells: Iterable[object], wanted: Collection[str]) -> tuple[int, int]:
    """How many of the wanted columns a line holds, then how many cells it fills."""
    texts = [text for cell in cells if (text := str(cell).strip())]
    found = set(map(folded, texts))
    return sum(folded(name) in found for name in wanted), len(texts)


def best_line(fits: Sequence[tuple[int, int]]) -> int:
    """The first line of the greatest fitness."""
    return fits.index(max(fits))


def column_names(header: Iterable[str], wanted: Collection[str]) -> list[str]:
    """The header's names. One that alone stands for a wanted column is spelt as that is."""
    names = list(header)
    for name in (name for name in wanted if name not in names):
        alike = [j for j, own in enumerate(names) if folded(own) == folded(name)]
        if len(alike) == 1 and names[alike[0]] not in wanted:
            names[alike[0]] = name
    return names
