"""A CSV file as spreadsheets save it: any usual separator, with titles and blank rows around the header."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Set
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath
from typing import Self

from sociolect.bot.imports.formats import times
from sociolect.bot.imports.formats.files import WORKBOOK, File, Tree
from sociolect.bot.imports.formats.times import DateOrder, DateSurvey, Moment
from sociolect.engines import SociolectError

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 30
_HEADER_CHARACTERS = 16_384  # the header is looked for within these

SURPLUS = "surplus"  # the role of cells beyond the last heading

Row = dict[str, str]


@dataclass(frozen=True, slots=True)
class Table:
    file: File
    separator: str
    header: list[str]
    header_row: int
    columns: dict[str, int]  # where each role was found

    @classmethod
    def find(
        cls, file: File, roles: Mapping[str, Collection[str]], suffices: Callable[[Set[str]], bool]
    ) -> Self | None:
        """The table under the header that fills most roles. Each role lists its headings, best first."""
        tables = []
        for separator, number, row in _opening_rows(file):
            places = {fold(cell): place for place, cell in reversed(list(enumerate(row)))}
            columns = {
                role: places.pop(heading)
                for role, headings in roles.items()
                if (heading := next((heading for heading in headings if heading in places), None))
            }
            if suffices(columns.keys()):
                tables.append(cls(file, separator, row, number, columns))
        return max(tables, key=lambda table: (len(table.columns), len(table.header)), default=None)

    def rows(self, *, lenient: bool = False) -> Iterator[tuple[int, Row]]:
        """Each row's line number, and its cells by role. If lenient, a row too long has a `SURPLUS` too."""
        reader = csv.reader(self.file.lines(), delimiter=self.separator, skipinitialspace=True, strict=True)
        width, line = len(self.header), 1
        skipped = (self.header, ["```"])  # from joining two files, or copying one out of a chat
        try:
            for number, cells in enumerate(reader):
                if number > self.header_row and any(map(str.strip, cells)) and cells not in skipped:
                    surplus = "".join(cells[width:]).strip() if lenient else ""
                    if len(cells) != width and not surplus:
                        cells = self._fitted(cells, line)
                    row = {role: cells[place] for role, place in self.columns.items()}
                    yield line, row | {SURPLUS: surplus} if surplus else row
                line = reader.line_num + 1
        except csv.Error as error:
            raise SociolectError(
                f"line {line}: a cell is too long, or its quotation marks don't match ({error}). Fix it."
            ) from error

    def timed_rows(self, given: DateOrder | None, stamp: str = "stamp") -> Iterator[tuple[Row, Moment]]:
        """Each row with the time that its cells of the roles `stamp`, "date" and "time" spell."""
        order = None
        last = Moment(None, None)
        for line, row in self.rows():
            if not (cell := _time_of(row, stamp)):
                yield row, Moment(None, last.instant)  # which keeps its place
                continue
            moment = times.from_cell(cell)
            if moment is None and (parts := times.split_cell(cell)):
                order = order or self._date_order(stamp, given)
                moment = times.from_parts(parts, order)
            if moment is None:
                raise SociolectError(
                    f"line {line}: “{cell[:40]}” is not a time. Write it as 2024-05-01 18:02."
                )
            yield row, (last := moment)

    def _date_order(self, stamp: str, given: DateOrder | None) -> DateOrder:
        survey = DateSurvey(may_run_backwards=True)
        for _, row in self.rows():
            if parts := times.split_cell(_time_of(row, stamp)):
                survey.add(parts.day, parts.clock, chat=_chat_of(row))
            if survey.is_settled:
                break
        return survey.order(given)

    def _fitted(self, cells: list[str], line: int) -> list[str]:
        if any(map(str.strip, cells[len(self.header) :])):
            raise SociolectError(
                f"line {line} has more cells than the header."
                f" Put quotation marks around any text that holds {self.separator!r}."
            )
        return cells + [""] * (len(self.header) - len(cells))


def rows(
    content: bytes,
    roles: Mapping[str, Collection[str]],
    optional: Mapping[str, Collection[str]] | None = None,
) -> list[tuple[int, Row]]:
    """The line number and cells of each row of a small table, which must have a column for every role."""
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):  # .xlsx or .ods, and .xls
        raise SociolectError(WORKBOOK)
    file = File("", PurePosixPath(), len(content), lambda: io.BytesIO(content), Tree("", {}))
    folded = {role: list(map(fold, names)) for role, names in {**roles, **(optional or {})}.items()}
    if table := Table.find(file, folded, lambda found: found >= roles.keys()):
        return list(table.rows(lenient=True))
    wanted = " and ".join(f"“{role}”" for role in roles)
    raise SociolectError(f"it needs columns headed {wanted} (columns: {headings(file) or 'none'}).")


def _time_of(row: Row, stamp: str) -> str:
    return times.join_cells(
        row.get(stamp, "").strip(), row.get("date", "").strip(), row.get("time", "").strip()
    )


def _chat_of(row: Row) -> str | None:
    """A file of several chats may be in time order only within each."""
    return row.get("chat") or (row.get("contact") if "outgoing" in row or "type" in row else None)


def fold(heading: str) -> str:
    """A heading without case, accents, spaces, punctuation or a remark in brackets."""
    plain = unicodedata.normalize("NFKD", re.sub(r"(?<=.)[(\[].*", "", heading.strip()[:80]).casefold())
    return unicodedata.normalize("NFC", re.sub(r"[\W_]", "", plain))


def headings(file: File) -> str:
    """The likeliest header of a table in which no known heading was found, to show the user."""
    filled = (list(filter(None, map(str.strip, row))) for *_, row in _opening_rows(file))
    return ", ".join(heading[:40] for heading in max(filled, key=len, default=[])[:30])


def _opening_rows(file: File) -> Iterator[tuple[str, int, list[str]]]:
    opening = file.opening[:_HEADER_CHARACTERS]
    if "\0" in opening.partition("\n")[0] or file.is_json:
        return
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(opening, newline=None), delimiter=separator, skipinitialspace=True)
        for number, row in enumerate(islice(reader, _TITLE_ROWS)):
            yield separator, number, row
