"""Tables as Excel saves them, and workbooks as another library reads them."""

import csv
import io
import locale
import random
import zipfile
from pathlib import Path

import openpyxl
import pytest
from conftest import as_json

from jaxvir import open_dataset
from jaxvir.core.errors import JaxvirError
from jaxvir.data.groups import read_groups
from jaxvir.formats import tables, workbooks
from jaxvir.formats.tables import read_table, write_table

HEADER = ["file", "label", "group", "pixel_size_nm"]
CELLS = [["a/1.tif", "Adénovirus", "Müller 3 µl", 0.85], ["a/2.tif", "Å", 7, 1.234], ["b/1.tif", "NA", None, None]]
MEANT = [("a/1.tif", "Adénovirus", "Müller 3 µl", 0.85), ("a/2.tif", "Å", "7", 1.234), ("b/1.tif", "NA", "", None)]


def saved(content, name="table.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def as_text(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def labels_in(table):
    if isinstance(table, openpyxl.Workbook):
        table.save("table.xlsx")
        table = Path("table.xlsx")
    return [
        (r.text("file"), r.text("label"), r.get("group"), r.number(HEADER[3]) if r.get(HEADER[3]) else None)
        for r in read_table(table, ("file", "label"))
    ]


@pytest.mark.parametrize("name", ["table.csv", "table.xls"])
@pytest.mark.parametrize(
    ("encoding", "delimiter"), [("utf-8", ","), ("utf-8-sig", ","), ("cp1252", ","), ("cp1252", ";"), ("utf-16", "\t")]
)
def test_every_text_format_of_excel_gives_the_same_rows(encoding, delimiter, name):
    assert labels_in(saved(as_text([HEADER, *CELLS], delimiter).encode(encoding), name)) == MEANT


def test_a_plain_csv_is_in_this_computers_code_page(monkeypatch):
    monkeypatch.setattr(locale, "getencoding", lambda: "cp932")
    assert labels_in(saved("file,label\r\n1.tif,ノロウイルス\r\n".encode("cp932")))[0][1] == "ノロウイルス"


def test_an_empty_file_is_read_without_a_word(caplog):
    assert tables.read_text(saved(b"")) == "" and not caplog.records


def test_unicode_is_never_taken_for_a_code_page():
    rng = random.Random(0)
    for _ in range(200):
        text = "".join(rng.choices("ab,éœß€°Åウ病β\n", k=rng.randint(1, 12)))
        assert tables.read_text(saved(text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])))) == text


@pytest.mark.parametrize("nothing", ["n/a", "N/A", "#N/A", "NaN", "nan", "NA", "NULL", "-"])
def test_words_for_nothing_leave_an_optional_cell_empty(nothing):
    assert labels_in(saved(as_text([HEADER, *CELLS[:2], ["b/1.tif", "NA", nothing, nothing]]))) == MEANT


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text + "Total,,,2.084\r\n",
        lambda text: text.replace("file,label,group", "File name,Labels,Groups"),
        lambda text: text.replace("a/1.tif", "\u202aa/1.tif\xa0").replace("Å", "Å\0"),
        lambda text: text.replace("\r\n", "\r").rstrip(),
    ],
)
def test_what_people_leave_in_a_table_changes_nothing(change):
    assert labels_in(saved(change(as_text([HEADER, *CELLS])))) == MEANT


def test_a_table_is_found_by_any_of_several_headers():
    choices = [("x", "y"), ("x_coord", "y_coord")]
    [row] = tables.find_table(saved('x_coord;y_coord;note;more\n1;2;"torn,"\n'), choices)
    assert row.cells == {"x_coord": "1", "y_coord": "2", "note": "torn,", "more": ""}
    assert tables.find_table(saved("x,y\n"), choices) == []
    assert tables.find_table(saved("x,y_coord\n1,2\n"), choices) is None


def numbers_in(cells, delimiter):
    table = saved(as_text([["file", "x"], *(["a", cell] for cell in cells)], delimiter))
    return [row.number("x") for row in read_table(table, ("file", "x"))]


@pytest.mark.parametrize(
    ("cells", "delimiter", "meant"),
    [
        (["1,234.5", "1.234,5", "1\xa0234,5", "1'234.5", "1 234"], ";", [1234.5] * 4 + [1234]),
        (["\u22122", "\uff11\uff0e\uff15", "1,234,567"], ",", [-2, 1.5, 1234567]),
        (["512", "1.024"], ",", [512, 1.024]),
        (["2", "1.024"], ";", [2, 1.024]),
        (["2", "1,024"], ";", [2, 1.024]),
        (["0,5", "1,024"], "\t", [0.5, 1.024]),
        (["0.5", "1.024"], "\t", [0.5, 1.024]),
    ],
)
def test_numbers_with_either_mark(cells, delimiter, meant):
    assert numbers_in(cells, delimiter) == meant


@pytest.mark.parametrize(
    ("cells", "delimiter"),
    [(["512", "1,024"], "\t"), (["512", "1.024"], ";"), (["0,5", "1.024"], "\t"), (["0.5", "1,024"], ";")],
)
def test_a_number_that_may_be_thousands_is_not_guessed(cells, delimiter):
    with pytest.raises(JaxvirError, match=r"line 3, column 'x'.*decimals or thousands"):
        numbers_in(cells, delimiter)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("file,label\n1.tif,n/a\n", r"line 2: the 'label' cell is empty \('n/a'\)"),
        ("file,label,group\n1.tif,a,#REF!\n", "line 2: the 'group' cell holds #REF!"),
        ('file,label\n1.tif,a\n2.tif,"b\n3.tif,c\n', 'line 3 has a " that is never closed'),
        ("Our grids\nFile;Virus\n1.tif;a\n", "The nearest has File, Virus"),
        (b"", "needs a header row"),
        (bytes(range(256)), "needs a header row"),
        (b"PK\x03\x04 cut short", "not a readable workbook"),
    ],
)
def test_a_bad_table_says_why(content, cause):
    with pytest.raises(JaxvirError, match=cause):
        labels_in(saved(content))


def test_the_sheet_with_the_columns_is_read_wherever_its_table_starts():
    shifted = [[None, *row] for row in [["Grids of May"], [], HEADER, *CELLS]]
    book = workbook(notes=[["file"], ["lost"]], old=[HEADER, CELLS[0]], grids=shifted, blank=[], template=[HEADER])
    book["old"].sheet_state = "hidden"
    book["grids"]["D6"] = "#N/A"
    assert labels_in(book) == MEANT


def test_two_sheets_that_fit_are_both_named():
    with pytest.raises(JaxvirError, match=r"sheet 'May' and .* sheet 'June'"):
        labels_in(workbook(May=[HEADER, *CELLS], June=[HEADER, *CELLS]))


def test_a_merged_cell_speaks_for_all_its_rows():
    book = workbook(grids=[HEADER, *CELLS])
    book["grids"].merge_cells("C2:C6")
    assert [group for _, _, group, _ in labels_in(book)] == ["Müller 3 µl"] * 3


def test_a_bad_cell_is_named_by_sheet_and_row():
    with pytest.raises(JaxvirError, match="sheet 'grids', row 3: the 'pixel_size_nm' cell holds #DIV/0!"):
        labels_in(workbook(grids=[[], HEADER, ["1.tif", "a", None, "#DIV/0!"]]))


def test_a_workbook_past_its_limits_is_refused(monkeypatch):
    monkeypatch.setattr(workbooks, "_MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(JaxvirError, match="over the limit"):
        labels_in(workbook(grids=[HEADER, *CELLS]))
    monkeypatch.setattr(workbooks, "_MAX_ROWS", 3)
    with pytest.raises(JaxvirError, match=r"Write it as \.csv"):
        write_table(Path("long.xlsx"), ["n"], [{"n": n} for n in range(3)])
    assert not Path("long.xlsx").exists()


def test_a_written_workbook_keeps_text_as_text_and_numbers_as_numbers():
    texts = ["=1+1", "{=A1}", "@x", "-2", "007", "3-5", "1e5", "http://localhost/", "<r>&</r>", "µ 病毒", "a\nb", "'=x"]
    rows = [{"=name": text, "n": 1.5, "flag": True, "none": float("nan")} for text in texts]
    write_table(Path("out.xlsx"), list(rows[0]), rows)
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert list(sheet.values) == [tuple(rows[0]), *((text, 1.5, True, None) for text in texts)]
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert not sheet._hyperlinks and b"<f" not in zipfile.ZipFile("out.xlsx").read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_any_written_table_reads_back(name):
    rng = random.Random(1)
    names = ["".join(rng.choices('=+-@,;"<&>é病 \n\x01_x0', k=rng.randint(0, 8))).strip() + ".tif" for _ in range(300)]
    rows = [{"file": file, "x": round(rng.uniform(-9, 5000), rng.randint(0, 4))} for file in names]
    write_table(Path(name), ["file", "x"], rows)
    assert [{"file": r.text("file"), "x": r.number("x")} for r in read_table(Path(name), ("file", "x"))] == rows


def test_workbooks_give_labels_picks_pixel_sizes_and_groups(simulated):
    files = [str(file) for file in sorted(simulated.glob("*/000.tif"))]
    workbook(labels=[HEADER[:2], *([file, Path(file).parent.name] for file in files)]).save("labels.xlsx")
    workbook(picks=[["File", "X", "Y"], *([file, 40, 50.5] for file in files)]).save("picks.xlsx")
    workbook(sizes=[["File", "Pixel size (nm)"], *([file, 0.75] for file in files)]).save("sizes.xlsx")
    described = as_json("inspect", files[0], "--pixel-size", "sizes.xlsx", "--force-pixel-size")
    assert described[0]["pixel_size_nm"] == 0.75
    dataset = open_dataset("labels.xlsx", picks="picks.xlsx")
    assert [(entry.file, entry.picks.centres.tolist()) for entry in dataset.entries] == [
        (file, [[40, 50.5]]) for file in files
    ]

    rows = [["file", "group", "fold"], [files[0], 7, 1], [files[0], "7", 1], [files[1], "n/a", 2]]
    workbook(groups=rows).save("groups.xlsx")
    table = read_groups(dataset, Path("groups.xlsx"))
    assert table.groups[:2] == ["7", ""] and table.folds == {"1": [0], "2": [1]}
    workbook(groups=[*rows, [files[0], 8, 1]]).save("groups.xlsx")
    with pytest.raises(JaxvirError, match=r"row 5: 000\.tif is listed again with another group"):
        read_groups(dataset, Path("groups.xlsx"))


def test_a_damaged_workbook_is_read_or_refused_with_the_reason():
    old = (Path(__file__).parent / "data/labels.xls").read_bytes()  # written by xlwt
    (sheet,) = workbooks.read_sheets(old, Path("labels.xls"))
    assert sheet.rows[:3] == [["file", "label", "size"], ["a.tif", "Orf", "1.5"], ["b.tif", "Ebola", "2"]]
    new, causes = workbooks.workbook_of(HEADER, CELLS), set()
    sheet_records, zip_directory = range(1400, 2200), range(len(new) - 300, len(new))
    for content, places in ((old, sheet_records), (new, zip_directory)):
        for place in places:
            try:
                list(workbooks.read_sheets(content[:place] + b"\xff" + content[place + 1 :], Path("labels")))
            except JaxvirError as error:
                assert "labels is not a readable workbook" in str(error) or "over the limit" in str(error)
                causes.add(type(error.__cause__).__name__)
    assert {"PanicException", "NotImplementedError"} <= causes
