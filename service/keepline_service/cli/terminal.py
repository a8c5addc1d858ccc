"""Writes to the terminal. What users wrote passes through `visible`, so it can only ever be text."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

# Beyond ASCII's controls: C1 controls, line separators, whatever reorders text, and invisible tag characters.
_HIDDEN = "\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f"
_IN_TEXT = re.compile(f"[\x00-\x1f{_HIDDEN}]")
_IN_JSON = re.compile(f"[{_HIDDEN}]")
_COLUMN_GAP = 2
# With fewer columns than this left, text is not wrapped.
_NARROWEST = 24

Cell = str | int | Text
T = TypeVar("T")


class CommandError(Exception):
    """The command cannot go on. The message is one line, and says what to change."""


def visible(text: str) -> str:
    """One line, with each character that a terminal would act on written as its escape."""
    return _IN_TEXT.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def styled(text: str, style: str = "") -> Text:
    return Text(visible(text), style)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def note(message: str) -> None:
    print(f"keepline: {visible(message)}", file=sys.stderr)


def safe_json(text: str) -> bytes:
    """The same JSON in UTF-8, with the escapes that JSON itself leaves optional."""
    return _IN_JSON.sub(lambda found: json.dumps(found[0])[1:-1], text).encode()


def print_json(value: Any) -> None:
    sys.stdout.buffer.write(safe_json(msgspec.json.format(msgspec.json.encode(value)).decode() + "\n"))


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


class Screen:
    """Standard output. Lines wrap only on a terminal, so that in a pipe `grep` finds a quote whole."""

    def __init__(self) -> None:
        self._console = _Console(markup=False, emoji=False, highlight=False, soft_wrap=True)

    def line(self, *cells: Cell, indent: int = 0) -> None:
        self._write(Text(" " * indent), Text.assemble(*map(_text, cells)))

    def heading(self, title: str, remark: str = "") -> None:
        self.line()
        self.line(styled(title, "bold"), styled(remark and f"  {remark}", "dim"))

    def table(self, head: Sequence[str], rows: Iterable[Sequence[Cell]], *, indent: int = 0) -> None:
        """Only the last column wraps, and nothing is cut: Rich's own tables crop what does not fit."""
        given = list(rows)
        if not given:
            return
        numeric = [any(isinstance(cell, int) for cell in column) for column in zip(*given, strict=True)]
        cells = [[styled(name, "dim") for name in head]] if head else []
        cells += [list(map(_text, row)) for row in given]
        widths = [max(cell_len(cell.plain) for cell in column) for column in zip(*cells, strict=True)]
        for *fixed, last in cells:
            lead = Text(" " * indent)
            for cell, width, right in zip(fixed, widths, numeric, strict=False):
                padding = " " * (width - cell_len(cell.plain))
                lead += Text.assemble(*((padding, cell) if right else (cell, padding)), " " * _COLUMN_GAP)
            self._write(lead, last)

    def _write(self, lead: Text, text: Text) -> None:
        console, margin = self._console, cell_len(lead.plain)
        room = console.width - margin
        wraps = console.is_terminal and room >= _NARROWEST
        for part in text.wrap(console, room, overflow="fold") if wraps else text.split(allow_blank=True):
            whole = Text.assemble(lead, part)
            whole.rstrip()
            if console.is_terminal and console.encoding == "utf-8":
                console.print(whole)
            else:
                print(whole.plain.encode(console.encoding, "backslashreplace").decode(console.encoding))
            lead = Text(" " * margin)


def print_list(
    found: Iterable[T], as_json: bool, plain: Callable[[T], Any], view: Callable[[Screen, Sequence[T]], None], none: str
) -> None:
    """As JSON of each item's `plain` form, or as `view` lays it out. `none` is said of an empty list."""
    rows = list(found)
    if as_json:
        print_json(list(map(plain, rows)))
    elif rows:
        view(Screen(), rows)
    else:
        note(none)


def _text(cell: Cell) -> Text:
    return cell if isinstance(cell, Text) else styled(f"{cell:,}" if isinstance(cell, int) else cell)


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """A bar on standard error, if that is a terminal. Yields the function that advances it."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        yield lambda steps: bar.advance(task, steps)
