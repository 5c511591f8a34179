"""A notebook, run by a real kernel."""

import base64
import io
import pickle
import re

import matplotlib.pyplot as plt
import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

import pybstan as pb

CELLS = {
    "fit": """import pybstan as pb
data = pb.datasets.load("engel").rename(columns={"income": "<b>$income$"})
data["<b>$income$"] *= 1e4
idata = pb.fit("food_share ~ `<b>$income$`", data, seed=1)""",
    "overview": "pb.overview(idata)",
    "summary": "pb.summary(idata)",
    "priors": "pb.priors(idata)",
    "diagnose": "pb.diagnose(idata)",
    "one plot": "pb.plots.fit(idata)",
    "two plots": "pb.plots.residual_qq(idata)\npb.plots.trace(idata)",
    "named plot": "figure = pb.plots.residual_qq(idata)",
    "saved": "pb.plots.fit(idata).savefig('fit.png')\npath = pb.report(idata, 'fit.html')",
    "inline": "%matplotlib inline\npb.plots.fit(idata)",
    "bar": """import time
from pybstan.progress import progress_bar
with progress_bar(True, "Working", 4) as bar:
    for _ in range(4):
        time.sleep(0.4)
        bar.advance()""",
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Each cell's last outputs, and every text that a display was given on the way."""
    book = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS.values())))
    texts = []

    class Client(NotebookClient):
        def process_message(self, message, *place):
            texts.append(message["content"].get("data", {}).get("text/plain", ""))
            return super().process_message(message, *place)

    Client(book, resources={"metadata": {"path": tmp_path_factory.mktemp("book")}}).execute()
    return {name: cell.outputs for name, cell in zip(CELLS, book.cells, strict=True)}, texts


def contents(run, cell, kind):
    return [output.data[kind] for output in run[0][cell] if kind in output.get("data", {})]


def test_tables_and_verdicts_are_short_html_in_which_labels_stay_text(run):
    for cell in ("overview", "summary", "priors", "diagnose"):
        (html,) = contents(run, cell, "text/html")
        assert len(html) < 5000 and "<b>$" not in html and "..." not in html
    (whole,) = contents(run, "overview", "text/html")
    assert all(x in whole for x in ("food_share ~ `&lt;b&gt;", "<table", "passed its checks"))
    (table,) = contents(run, "summary", "text/html")
    assert re.search(r"<td>-\d\.\d+e-08</td>", table) and re.search(r"<td>\d{4}</td>", table)


def test_each_figure_shows_once_and_in_order(run):
    counts = {"one plot": 1, "two plots": 2, "named plot": 1, "saved": 0, "inline": 1}
    assert {cell: len(contents(run, cell, "image/png")) for cell in counts} == counts
    first = contents(run, "two plots", "image/png")[0]
    assert first == contents(run, "named plot", "image/png")[0]
    assert plt.imread(io.BytesIO(base64.b64decode(first))).std() > 0


def test_a_bar_is_one_line_that_leaves_nothing(run):
    outputs, texts = run
    assert sum(text.startswith("Working:") for text in texts) >= 2
    assert [output.data for output in outputs["bar"]] == [{}]
    assert not [x for own in outputs.values() for x in own if x.output_type == "stream"]


def test_a_summary_stays_a_plain_table(fit_of):
    table = pb.summary(fit_of("beta"))
    assert type(table) is pd.DataFrame and pickle.loads(pickle.dumps(table)).equals(table)
    del table["sd"]
    table["mine"] = "text"
    assert "mine" in table._repr_html_()


@pytest.mark.filterwarnings("ignore:.*non-interactive")
def test_show_hands_a_figure_to_pyplot(fit_of):
    plt.switch_backend("agg")
    figure = pb.plots.residual_qq(fit_of("beta"))
    figure.show()
    assert plt.gcf() is figure
    plt.close(figure)
