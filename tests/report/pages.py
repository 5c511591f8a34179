"""Reading a report as a browser would parse it."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

HOSTILE = "<script>alert(1)</script>"


class Page(HTMLParser):
    """A report's tags, its text, its tables' rows, and the text inside its pictures."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.images, self.rows, self.parts = [], [], [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(text for tag, text in self.parts if tag != "style").split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        if tag == "img":
            self.images.append(dict(attributes))
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        if data.strip():
            self.parts.append((self.tags[-1], data))
            if self.tags[-1] in ("th", "td"):
                self.rows[-1].append(data)

    def all(self, tag):
        return [text for own, text in self.parts if own == tag]

    def row(self, name):
        """The last row that has this name."""
        return [row for row in self.rows if row[:1] == [name]][-1]

    def drawn_text(self):
        pictures = [base64.b64decode(image["src"].partition(",")[2]) for image in self.images]
        texts = (ElementTree.fromstring(svg).iterfind(".//{*}text") for svg in pictures)
        return {text.text for own in texts for text in own}
