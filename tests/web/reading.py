"""Reads a page as a person and a browser would."""

from html.parser import HTMLParser

SESSION_PAGES = ["/session", "/transcript", "/search", "/facts", "/contexts", "/trial", "/flagged"]


class Page(HTMLParser):
    """`text` is what can be read, `marks` what is highlighted, and `tags` each element with its attributes."""

    def __init__(self, response, status=200):
        super().__init__()
        assert response.status_code == status, response.text
        self.tags, self.marks, self._words, self._marking = [], [], [], False
        self.feed(response.text)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._marking = tag == "mark"
        self._words.append(" " if tag in ("td", "dt", "dd", "div") else "")

    def handle_endtag(self, tag):
        self._marking = False

    def handle_data(self, data):
        self._words.append(data)
        self.marks += [data] * self._marking

    def links(self, prefix="/"):
        return [a["href"] for tag, a in self.tags if tag == "a" and a["href"].startswith(prefix)]

    def step(self, rel):
        return next((a["href"] for _, a in self.tags if a.get("rel") == rel), None)

    @property
    def seqs(self):
        return [int(a["id"][1:]) for tag, a in self.tags if tag == "article" and "id" in a]
