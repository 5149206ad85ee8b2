"""Excel's workbooks: every sheet's cells as text, and a sheet in which no text is a formula."""

import io
import math
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from jaxvir.core.errors import JaxvirError, reason

_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx is a zip, and the older .xls a compound file
_MAX_UNPACKED_BYTES = 2**30
_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS = 2**20, 2**14, 2**15 - 1  # Excel's own limits
_WIDEST_COLUMN_PIXELS = 500


@dataclass(frozen=True)
class Sheet:
    name: str
    rows: list[list[str]]  # from the first, even if that is empty


def is_workbook(content: bytes) -> bool:
    """Names mislead: ImageJ, for one, calls its text tables .xls."""
    return content.startswith(_SIGNATURES)


def read_sheets(content: bytes, path: Path) -> Iterator[Sheet]:
    """The sheets that the user can see. A formula gives the value that was saved with it."""
    import python_calamine as calamine

    try:
        if _unpacked_size(content) > _MAX_UNPACKED_BYTES:
            raise JaxvirError(f"{path} unpacks to over the limit of {_MAX_UNPACKED_BYTES >> 30} GB for a workbook.")
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        for about in book.sheets_metadata:
            if about.typ == calamine.SheetTypeEnum.WorkSheet and about.visible == calamine.SheetVisibleEnum.Visible:
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=True)
                values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                rows = [
                    [_text(cell.value if isinstance(cell, calamine.CellError) else cell) for cell in row]
                    for row in values
                ]
                for (top, left), (bottom, _) in sheet.merged_cell_ranges:
                    _fill_down(rows[top : bottom + 1], left)
                yield Sheet(about.name, rows)
    except (JaxvirError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # damage also makes calamine panic, which is no Exception and cannot be imported
        raise JaxvirError(
            f"{path} is not a readable workbook ({reason(error)}). Save it as .xlsx without a password, or as CSV."
        ) from error


def _unpacked_size(content: bytes) -> int:
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return len(content)
    return sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())


def _text(value: object) -> str:
    """A workbook keeps the group 7 as the number 7.0."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _fill_down(rows: list[list[str]], column: int) -> None:
    """A cell that is merged down several rows speaks for them all, but is stored in the first alone."""
    for row in rows[1:]:
        if column < len(row) and any(row):
            row[column] = rows[0][column]


def workbook_of(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    import xlsxwriter

    lines = [header, *rows]
    if len(lines) > _MAX_ROWS or len(header) > _MAX_COLUMNS:
        raise JaxvirError(
            f"A workbook holds {_MAX_ROWS:,} rows of {_MAX_COLUMNS:,} columns, and this table has {len(lines):,} of "
            f"{len(header):,}. Write it as .csv."
        )
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet("jaxvir")
        # With the prefix, a cell stays text even after the user has edited it.
        text, heading = (book.add_format({"quote_prefix": True, "bold": bold}) for bold in (False, True))
        for row, line in enumerate(lines):
            for column, value in enumerate(line):
                _write_cell(sheet, row, column, value, text if row else heading)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(lines) - 1, len(header) - 1)
        sheet.autofit(_WIDEST_COLUMN_PIXELS)
    return content.getvalue()


def _write_cell(sheet: Any, row: int, column: int, value: Any, text_format: Any) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, Real):
        if math.isfinite(value):
            sheet.write_number(row, column, value)
    elif text := "" if value is None else str(value)[:_MAX_CHARACTERS]:
        if text.startswith("<r>"):  # XlsxWriter would take it for its own XML, unless it comes in three or more parts
            sheet.write_rich_string(row, column, text[0], text[1], text[2:], text_format)
        else:
            sheet.write_string(row, column, text, text_format)
