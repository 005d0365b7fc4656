"""Small tables as people and spreadsheets save them. Imports nothing numerical: the sample sheet uses it."""

import csv
import io
import math
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise
from os import PathLike
from pathlib import Path

from cellwake.errors import InputError, name_some
from cellwake.io.files import open_file, reading, require_small

MAX_TABLE_BYTES = 1 << 30
_DELIMITERS = "\t;,"
_HEAD_ROWS = 50
_MISSING = frozenset({"", "na", "nan", "n/a", "#n/a"})
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_QUOTED_AND_SPACED = re.compile(r'("[^"\n]*" )+"[^"\n]*"\n|"[^"\n]*"\n"[^"\n]*" ')

Record = tuple[int, list[str]]


def header_key(name: str) -> str:
    """What is left of a header when letter case, spaces, '_' and '-' do not count."""
    return re.sub(r"[\s_-]+", "", name.casefold())


@dataclass(frozen=True)
class UserTable:
    path: Path
    columns: dict[str, list[str]]
    """Text without surrounding spaces, by header as written. An unnamed first column is ""."""
    lines: list[int]
    """Each row's line in the file, for messages."""
    delimiter: str

    def find(self, *names: str) -> str | None:
        """The header, as written, of the first of `names` that the table has in any spelling."""
        for name in names:
            if name in self.columns:
                return name
            found = [header for header in self.columns if header_key(header) == header_key(name)]
            if len(found) > 1:
                raise InputError(f"{self.path} has several columns for '{name}' ({name_some(found)}). Keep one.")
            if found:
                return found[0]
        return None

    def text(self, *names: str) -> list[str]:
        if (header := self.find(*names)) is None:
            raise InputError(f"{self.path} has no column {' or '.join(names)}. It has: {name_some(self.columns, 30)}.")
        return self.columns[header]

    def numbers(self, *names: str) -> list[float]:
        """A column with decimal points or decimal commas. Empty and `NA` are NaN."""
        values = self.text(*names)
        distinct = [value for value in dict.fromkeys(values) if value.lower() not in _MISSING]

        def refusal(value: str, problem: str) -> InputError:
            place = f"{self.path}, line {self.lines[values.index(value)]}, column {self.find(*names)}"
            return InputError(f"{place}: {value[:40]!r} {problem}. Write plain numbers, with no thousands separator.")

        if wrong := next((value for value in distinct if not _NUMBER.fullmatch(value)), None):
            raise refusal(wrong, "is not a number")
        marked = {mark: [value for value in distinct if mark in value] for mark in ".,"}
        if all(marked.values()):
            raise refusal(marked[","][0], f"has a comma, but {marked['.'][0]!r} has a point")
        # Spreadsheets separate with semicolons where the decimal mark is a comma.
        decimal_marks = self._proven_decimal_marks or {"," if self.delimiter == ";" else "."}
        for mark, own in marked.items():
            if own and decimal_marks != {mark} and all(map(_MAYBE_THOUSANDS.fullmatch, own)):
                raise refusal(own[0], "could be decimals or thousands")
        parsed = {value: float(value.replace(",", ".")) for value in distinct}
        return [parsed.get(value, math.nan) for value in values]

    def without_row_numbers(self) -> UserTable:
        """Without an unnamed first column of rising whole numbers beside a column of text, as R and pandas add one."""
        numbers, others = self.columns.get("", []), {name: values for name, values in self.columns.items() if name}
        rising = all(map(str.isdecimal, numbers)) and all(int(a) < int(b) for a, b in pairwise(numbers))
        has_names = len(others) > 1 and not all(map(_NUMBER.fullmatch, next(iter(others.values()))))
        return replace(self, columns=others) if rising and has_names else self

    @cached_property
    def _proven_decimal_marks(self) -> set[str]:
        """Those that some number of the table uses where no thousands separator could stand."""
        return {
            mark
            for mark in ".,"
            if any(
                mark in value and _NUMBER.fullmatch(value) and not _MAYBE_THOUSANDS.fullmatch(value)
                for values in self.columns.values()
                for value in values
            )
        }


def read_user_table(
    path: str | PathLike[str],
    required: Collection[str] = (),
    *,
    only: Collection[str] | None = None,
    row_names: bool = False,
    max_bytes: int = MAX_TABLE_BYTES,
) -> UserTable:
    """The first sheet of an .xlsx, or text in UTF-8 that is separated by commas, semicolons, tabs or R's spaces.

    Empty rows and rows above the header are skipped. The header is the first row that has the `required` columns;
    without any, the first that is mostly filled. `only` names the columns to keep of a wide table. A header that is
    one name short of every row has an unnamed first column, if R's write.table plainly left it so, or with `row_names`.
    """
    path = Path(path)
    text = table_text(path, max_bytes)
    delimiters = "," if _is_workbook(path) else _DELIMITERS
    if not _is_workbook(path) and _is_spaced(path, text):
        delimiters = " "
    delimiter, (header_line, header) = _find_header(path, text, required, delimiters)
    rows = (values for line, values in _records(path, text, delimiter) if line > header_line)
    first = list(islice(rows, _HEAD_ROWS))
    if {len(values) for values in first} == {len(header) + 1} and any(values[-1] for values in first):
        numbered = [values[0] for values in first] == [str(row + 1) for row in range(len(first))]
        by_r = text.startswith('"') or delimiter == " " or (numbered and delimiter != ",")
        if row_names or by_r:
            header = ["", *header]
    if repeated := [name for name, times in Counter(header).items() if name and times > 1]:
        raise InputError(f"{path}, line {header_line}, repeats the column {name_some(repeated)}. Keep one.")
    wanted = {header_key(name) for name in (header if only is None else only)}
    places = {name: place for place, name in enumerate(header) if (name or not place) and header_key(name) in wanted}
    columns: dict[str, list[str]] = {name: [] for name in places}
    lines = []
    for line, values in _records(path, text, delimiter, strict=True):
        if line <= header_line or values == header:
            continue
        if any(values[len(header) :]):
            raise InputError(
                f"{path}, line {line}, has more values than the header on line {header_line} has names. "
                f"Name every column, and put values that hold {delimiter!r} in double quotes."
            )
        values += [""] * (len(header) - len(values))
        lines.append(line)
        for name, place in places.items():
            columns[name].append(values[place])
    return UserTable(path, {name: values for name, values in columns.items() if name or any(values)}, lines, delimiter)


def table_text(path: Path, max_bytes: int = MAX_TABLE_BYTES) -> str:
    """The file unpacked and decoded; a workbook's first sheet as CSV."""
    require_small(path, max_bytes)
    if _is_workbook(path):
        return _sheet_as_text(path, max_bytes)
    with reading(path, "a table"), open_file(path) as file:
        content = file.read(max_bytes + 1)
    _require_unpacked_size(path, len(content), max_bytes)
    try:
        return io.StringIO(content.decode("utf-8-sig"), newline=None).read()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text in UTF-8. In a spreadsheet, save it as 'CSV UTF-8' or .xlsx.") from None


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def _sheet_as_text(path: Path, max_bytes: int) -> str:
    from openpyxl import load_workbook

    if not zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a workbook, or has a password. Save it again as .xlsx, without one.")
    text = io.StringIO()
    with reading(path, "a workbook"), warnings.catch_warnings(action="ignore"):  # of styles, which are not read
        with zipfile.ZipFile(path) as parts:
            _require_unpacked_size(path, sum(part.file_size for part in parts.infolist()), max_bytes)
        with closing(load_workbook(path, read_only=True, data_only=True)) as book:
            sheet = next(sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
            sheet.reset_dimensions()  # other programs declare them wrongly
            csv.writer(text, lineterminator="\n").writerows(sheet.values)
    return text.getvalue()


def _require_unpacked_size(path: Path, size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise InputError(f"{path} unpacks to over {max_bytes:,} bytes. Check that it is the right file.")


def _is_spaced(path: Path, text: str) -> bool:
    """Whether write.table separated it by spaces, with quotes or without."""
    if _QUOTED_AND_SPACED.match(text):
        return True
    start = text[: 1 << 22]
    if any(delimiter in start for delimiter in _DELIMITERS):
        return False
    widths = [len(values) for _, values in islice(_records(path, start, " "), _HEAD_ROWS)]
    return len(set(widths[1:])) == 1 and widths[0] > 1 and widths[1] - widths[0] in (0, 1)


def _records(path: Path, text: str, delimiter: str, strict: bool = False) -> Iterator[Record]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for record in reader:
            if any(values := [value.strip() for value in record]):
                yield line, values
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}, cannot be read ({error}). Check its double quotes.") from None


def _find_header(path: Path, text: str, required: Collection[str], possible: str) -> tuple[str, Record]:
    start = text[: 1 << 22]
    heads = {delimiter: list(islice(_records(path, start, delimiter), _HEAD_ROWS)) for delimiter in possible}
    if not all(heads.values()):
        names = f" with {', '.join(required)}" if required else ""
        raise InputError(f"{path} is empty. It needs a header{names}.")

    def usual_width(delimiter: str) -> tuple[int, int]:
        """How many rows share a width above 1, and that width."""
        widths = Counter(len(values) for _, values in heads[delimiter] if len(values) > 1)
        return max(((rows, width) for width, rows in widths.items()), default=(0, 1))

    delimiters = sorted(possible, key=lambda delimiter: -usual_width(delimiter)[0])
    if not required:
        delimiter, (_, width) = delimiters[0], usual_width(delimiters[0])
        if width == 2 and (delimiter == " " or text.startswith('"x"\n')):  # R's one name over row names and a vector
            return delimiter, heads[delimiter][0]
        filled = (record for record in heads[delimiter] if 2 * sum(map(bool, ["name", *record[1][1:]])) > width)
        return delimiter, next(filled, heads[delimiter][0])

    def missing(candidate: tuple[str, Record]) -> list[str]:
        present = set(map(header_key, candidate[1][1]))
        return [name for name in required if header_key(name) not in present]

    candidates = [(delimiter, record) for delimiter in delimiters for record in heads[delimiter]]
    best = min(candidates, key=lambda candidate: len(missing(candidate)))
    if absent := missing(best):
        line, values = best[1]
        raise InputError(
            f"{path} has no column {name_some(absent)}: line {line} has {name_some((v[:40] for v in values), 12)}. "
            f"Its header must hold {', '.join(required)}."
        )
    return best
