"""What a page is made of. Everything here is plain text, which the template escapes."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import matplotlib
from matplotlib.figure import Figure

from pybstan.errors import InputError
from pybstan.plots.style import take_footnote

Grade = Literal["good", "caution", "bad"]


@dataclass(frozen=True)
class Text:
    """A paragraph. A `quiet` one is small print."""

    kind: ClassVar[str] = "text"
    text: str
    quiet: bool = False


@dataclass(frozen=True)
class Code:
    kind: ClassVar[str] = "code"
    text: str


@dataclass(frozen=True)
class Table:
    """Rows of cells, the first of which names its row. `numbers` aligns the others right."""

    kind: ClassVar[str] = "table"
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: bool = True


@dataclass(frozen=True)
class Image:
    kind: ClassVar[str] = "image"
    source: str
    alt: str
    caption: str


Block = Text | Code | Table | Image


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]


@dataclass(frozen=True)
class Finding:
    """One question of a verdict, its short answer, and the reasons."""

    question: str
    grade: Grade
    answer: str
    reasons: Sequence[str] = ()


@dataclass(frozen=True)
class KeyFigure:
    name: str
    value: str
    interval: str


@dataclass(frozen=True)
class Answer:
    """What the page opens with. The figures and `beside` stand next to the picture."""

    headline: str
    figures: Sequence[KeyFigure] = ()
    beside: Sequence[Block] = ()
    picture: Sequence[Block] = ()
    below: Sequence[Block] = ()


@dataclass(frozen=True)
class Chapter:
    """An answer, a verdict and what is behind them, for one fit or the comparison of several."""

    name: str
    grade: Grade
    headline: str
    findings: list[Finding]
    sections: list[Section] = field(default_factory=list)
    answer: Answer | None = None
    appendix: list[Section] = field(default_factory=list)


def image(figure: Figure, alt: str, caption: str) -> Image:
    """A figure as an SVG data address, whose text the browser's fonts draw.

    Its footnote moves to the caption, where a phone can read it.
    """
    file, remarks = io.BytesIO(), take_footnote(figure)
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "pybstan"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from|Matplotlib currently does not support"
        )
        figure.savefig(file, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
    return Image(source, alt, f"{caption} {remarks}".strip())


def unless_refused(what: str, make: Callable[[], Iterable[Block]]) -> list[Block]:
    """Some blocks, or the reason why this fit cannot have them. Any other error is raised."""
    try:
        return list(make())
    except InputError as error:
        return [Text(f"{what} cannot be shown. {error}")]


def counted(count: float, noun: str) -> str:
    return f"{count:,.12g} {noun}{'' if count == 1 else 's'}"
