import csv
import gzip
import io
import json

import pytest

from taskfit import TaskfitError
from taskfit.storage import source
from taskfit.tables.io import ReadOptions, open_table, read_table, write_table

HEADER = ["id", "text", "label"]
ROWS = [
    ["007", "Café closed, again; “why”?", "NA"],
    ["1.10", 'She said "no"\nand left €5', "None"],
    ["2024-01-02", "message", "review"],
]


def delimited(rows=(HEADER, *ROWS), **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def columns():
    return dict(zip(HEADER, map(list, zip(*ROWS, strict=True)), strict=True))


CSV = delimited()
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
JSON_LINES = "\r\n\r\n".join(json.dumps(record, ensure_ascii=False) for record in RECORDS)
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
SAME_TABLE = {
    **{f"{encoding}.csv": CSV.encode(encoding) for encoding in ENCODINGS},
    **{f"{encoding}.jsonl": JSON_LINES.encode(encoding) for encoding in ENCODINGS},
    "semicolon.csv": delimited(delimiter=";"),
    "tab.csv": delimited(delimiter="\t"),
    "tab.TSV": delimited(delimiter="\t"),
    "excel-unicode.txt": delimited(delimiter="\t").encode("utf-16"),
    "no-extension": CSV,
    "sep.csv": "sep=;\r\n" + delimited(delimiter=";"),
    "lf.csv": delimited(lineterminator="\n"),
    "cr.csv": CSV.replace("\r\n", "\r"),
    "quoted.csv": delimited(quoting=csv.QUOTE_ALL).rstrip(),
    "title.csv": "Tickets, March\r\n\r\n" + CSV,
    "known-title.csv": "Review;;\r\n" + delimited(delimiter=";"),
    "wide-title.csv": "Exported,by,the,help,desk\n\n" + CSV,
    "empty-rows.csv": delimited([[], HEADER, ROWS[0], ["", "", ""], ["  "], *ROWS[1:], [], []]),
    "empty-columns.csv": delimited(["", row[0], "", *row[1:], ""] for row in (HEADER, *ROWS)),
    "trailing.csv": delimited([HEADER, *([*row, ""] for row in ROWS)]),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "packed.jsonl.gz": gzip.compress(JSON_LINES.encode()),
    "array.json": json.dumps(RECORDS, indent=2),
    "array.jsonl": json.dumps(RECORDS, indent=2),
    "lines.json": JSON_LINES,
    "wrapped.json": json.dumps({"count": 3, "data": RECORDS}),
    "columns.json": json.dumps(columns()),
    "pandas.json": json.dumps({name: dict(enumerate(cells)) for name, cells in columns().items()}),
}


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, ReadOptions(**options))

    return read


@pytest.mark.parametrize("name", SAME_TABLE)
def test_the_same_table_however_it_was_saved(read, name):
    table = read(name, SAME_TABLE[name])
    assert table.columns == HEADER
    assert table.rows == ROWS


@pytest.mark.parametrize(
    ("name", "content", "rows"),
    [
        ("a.csv", "text\nyes, please\nno, thanks\n", [["yes, please"], ["no, thanks"]]),
        ("a.csv", 'text\n"yes, please"\n""\nno\n\n', [["yes, please"], [""], ["no"]]),
        ("a.csv", 'text, label\n"a, b", "c, d"\n', [["a, b", "c, d"]]),
        ("a.csv", "Export\ntext\nhello\n", [["hello"]]),
        ("a.csv", "foo;bar\nhi, you;message\n", [["hi, you", "message"]]),
        (
            "a.tsv",
            'text\tlabel\n"Great" tool\tx\n12" saw\ty',
            [['"Great" tool', "x"], ['12" saw', "y"]],
        ),
        ("a.txt", 'a, b\r\n\r\n"c\u2028d\x0c\n', [["a, b"], [""], ['"c\u2028d\x0c']]),
        ("a.txt", "hello, message\nbye, now", [["hello, message"], ["bye, now"]]),
        ("a.json", '["a", "b"]', [["a"], ["b"]]),
        ("a.jsonl", '{"text": 1.10, "x": null}\n{"x": [true]}', [["1.10", ""], ["", "[true]"]]),
    ],
)
def test_awkward_files(read, name, content, rows):
    assert read(name, content).rows == rows


@pytest.mark.parametrize(
    ("name", "header", "late", "text", "warning"),
    [
        ("a.csv", "id,text", '2, "b, c"', "b, c", "spaces after its delimiters"),
        ("a.tsv", "id\ttext", '2\t"Great" saw', '"Great" saw', "every quote"),
    ],
)
def test_one_dialect_holds_for_the_whole_file_and_is_named_once(
    read, caplog, name, header, late, text, warning
):
    table = read(name, f"Title\n\n{header}\n" + f"1{header[2]}a\n" * 1_000 + late)
    assert table.rows[-1] == ["2", text]
    assert caplog.text.count(warning) == caplog.text.count("the header is on") == 1


def test_a_short_row_is_named_and_kept(read, caplog):
    assert read("a.csv", "text,label\na,x\nb\n").rows == [["a", "x"], ["b", ""]]
    assert "line 3: fewer cells" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'text,label\n"a\nb",x\n"open,y\nc,z\n', "line 4: a quote is unclosed"),
        ("a.csv", 'text,label\n"open,x\n"b",y\n', "line 2: a quote is unclosed"),
        ("a.csv", "sep=,\ntext,label\na,x\nb, c,y\n", "line 4: the row has 3 cells"),
        ("a.csv", "text,label\na,x\nb, c,\nd,y\n", "line 3: the row has 3 cells"),
        ("a.csv", "\n\n", "is empty"),
        ("a.csv.gz", gzip.compress(CSV.encode())[:-9], "damaged or cut gzip"),
        ("a.jsonl", '{"text": "a"}\n\n{"text": }\n', "line 3: not valid JSON"),
        ("a.json", '[\n{"text": "a"}\n{"text": "b"}]', "line 3: not valid JSON"),
        ("a.jsonl", '{"text": "a", "text": "b"}', "'text' is repeated"),
        ("a.json", '{"train": [{"text": "a"}],\n"test": [{"text": "b"}]}', "no table"),
        ("a.jsonl", '["a", "x"]\n["b", "y"]', "line 1: a row is a list"),
        ("a.json", '{"text": ' + "[" * 101 + "]" * 101 + "}", "limit of 100 levels"),
        ("a.json", "[" * 100_000, "limit of 100 levels"),
        ("a.xls", b"\xd0\xcf\x11\xe0...", "Save it as xlsx"),
        ("a.xlsx", b"PK\x03\x04...", "not a readable xlsx"),
        ("a.parquet", b"PAR1...", "not a readable Parquet"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_faults_are_named(read, name, content, message):
    with pytest.raises(TaskfitError, match=message):
        read(name, content)


@pytest.mark.parametrize("name", SAME_TABLE)
def test_streaming_in_tiny_blocks_gives_the_same_table(read, tmp_path, monkeypatch, name):
    whole = read(name, SAME_TABLE[name])
    monkeypatch.setattr(source, "_BLOCK", 9)
    with open_table(tmp_path / name, ReadOptions()) as table:
        assert table.header.columns == HEADER
        assert table.count == 3
        assert list(table.numbered()) == list(zip(whole.lines, whole.rows, strict=True))


def test_a_json_list(read):
    table = read("a.json", '[1.5e+10,-2 ,"],\t"\n,true,NaN]')
    assert table.column(0) == ["1.5e+10", "-2", "],\t", "true", ""]
    assert read("a.json", " [ ] ").rows == []
    for broken in ('["a",\n}', '["a",\n"b"', '["a"\n"b"]', '[\n,"a"]'):
        with pytest.raises(TaskfitError, match="line 2: not valid JSON"):
            read("a.json", broken)


def test_json_values_are_written_back_as_they_were(read, tmp_path):
    content = '{"a": 1.10, "b": null, "c": {"d": [1e3, "é"]}}\n{"a": "1.10", "c": "\\ud83d"}\n'
    write_table(read("in.jsonl", content), tmp_path / "out.jsonl")
    assert (tmp_path / "out.jsonl").read_text(encoding="utf-8") == content


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Привет, как дела? Посылка до сих пор не пришла", "cp1251"),
        ("荷物がまだ届いていません。返金をお願いします。", "shift_jis"),
        ("我的包裹还没有到，请尽快给我退款。", "gb18030"),
        ("plain " * 50_000 + "but the café was closed, so it’s a naïve review", "cp1252"),
    ],
    ids=lambda value: value[:9],
)
def test_an_encoding_is_detected_and_named(read, caplog, text, encoding):
    assert read("a.txt", text.encode(encoding)).rows == [[text]]
    assert "--encoding names another" in caplog.text


def test_a_named_encoding(read):
    content = "text\nnaïve\n".encode("mac_roman")
    assert read("a.csv", content, encoding="mac_roman").rows == [["naïve"]]
    assert read("a.csv", '\ufeff"text"\na', encoding="utf-8").columns == ["text"]
    with pytest.raises(TaskfitError, match=r"not valid utf-8 text.*--encoding"):
        read("a.csv", content, encoding="utf-8")
    for wrong in ("klingon", "hex"):
        with pytest.raises(TaskfitError, match="is no encoding"):
            read("a.csv", content, encoding=wrong)
