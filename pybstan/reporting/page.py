"""`report`: one self-contained HTML file."""

from collections.abc import Mapping
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from pybstan.analysis.comparison import named_fits
from pybstan.analysis.options import known_options
from pybstan.analysis.overall import checked_specification
from pybstan.analysis.pools import By
from pybstan.errors import InputError
from pybstan.reporting.chapters import comparison_chapters, fit_chapter
from pybstan.reporting.study import Study
from pybstan.results.fitted import InferenceData
from pybstan.results.storage import FilePath, replacing


@known_options
def report(
    idata: InferenceData | Mapping[str, InferenceData],
    path: FilePath,
    *,
    lsl: float | None = None,
    usl: float | None = None,
    by: By = None,
    title: str | None = None,
    progress: bool = True,
) -> Path:
    """Write a fit's answer, verdict, pictures and checks as one HTML file.

    The page has no script and needs no network. Its pictures show the data.

    Parameters
    ----------
    idata
        A fit, or a dict of fits by name, which are compared; the best four are shown in full.
    path
        The file, which is replaced whole or not at all.
    lsl, usl
        Specification limits in y's units. With either, the page opens with the share out of spec
        and Ppk, and otherwise with the effects.
    by
        A column of the fit, or a Series, by which that share or else the mean is broken down. By
        default the share is broken down by the first factor that has few levels.
    title
        By default, the first formula.

    Returns
    -------
    pathlib.Path
        The file's path.

    Examples
    --------
    >>> import pybstan as pb, tempfile
    >>> idata = pb.fit("food_share ~ log(income)", pb.datasets.load("engel"), seed=1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pb.report(idata, f"{folder}/engel.html", usl=0.8).name
    'engel.html'
    """
    limits, fits = checked_specification(lsl, usl), named_fits(idata)
    if not isinstance(path, str) and not hasattr(path, "__fspath__"):
        raise InputError(f'path must name a file, such as "fit.html", not {path!r:.80}.')
    if not fits:
        raise InputError('The dict holds no fit. Pass fits by name, such as {"beta": fit1}.')
    studies = {name: Study.of(one, progress) for name, one in fits.items()}
    first = next(iter(studies.values()))
    with replacing(path) as scratch:
        if len(studies) > 1:
            chapters = comparison_chapters(studies, limits, by)
            usual = f"{len(studies)} models of {first.model.response}"
        else:
            chapters, usual = [fit_chapter("", first, limits, by)], first.model.spec.formulas[0]
        templates = Environment(
            loader=PackageLoader("pybstan.reporting"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        html = templates.get_template("page.html").render(title=title or usual, chapters=chapters)
        scratch.write_text(html, encoding="utf-8", errors="xmlcharrefreplace")
    return Path(path).expanduser()
