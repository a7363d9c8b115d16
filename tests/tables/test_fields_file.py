import gzip
import json

import openpyxl
import pytest

from taskfit import limits
from taskfit.errors import TaskfitError
from taskfit.tables.fields_file import read_fields_file

FIELDS = {
    "supplier": "Who sent it",
    "total": {"description": "What to pay", "type": "amount"},
    "items": {"description": "The goods", "many": True},
    "paid": {"description": "Is it paid?", "choices": ["yes", "no"]},
}
TOML = """supplier = "Who sent it"
total = { description = "What to pay", type = "amount" }
items = { description = "The goods", many = true }
[paid]
description = "Is it paid?"
choices = ["yes", "no"]
"""
CSV = """name,description,type,many,choices
supplier,Who sent it,,,
total,What to pay,amount,no,
items,The goods,,yes,
paid,Is it paid?,,,"yes, no"
"""
TYPED_CSV = """Invoice fields;;;;

Field Name; Description ;Data type;Multiple?;Options
supplier ;Who sent it;-;N;n/a
total;What to pay;Amount;FALSE;
;;;;
items;The goods;;X;
paid;Is it paid?;;0;yes/no
"""


def read(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return read_fields_file(tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("f.json", json.dumps(FIELDS)),
        ("f.JSON", json.dumps({"fields": FIELDS})),
        ("f.toml", TOML.replace("\n", "\r\n")),
        ("f.csv", CSV),
        ("f.csv", TYPED_CSV),
    ],
)
def test_every_format_gives_the_same_fields(tmp_path, name, text, encoding):
    fields = read(tmp_path, name, text, encoding)
    assert list(fields.items()) == list(FIELDS.items())


def test_a_workbook_with_real_booleans(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Field", "Description", "Many"])
    book.active.append(["supplier", "Who sent it", False])
    book.active.append(["items", "The goods", True])
    book.save(tmp_path / "f.xlsx")
    expected = {"supplier": FIELDS["supplier"], "items": FIELDS["items"]}
    assert read_fields_file(tmp_path / "f.xlsx") == expected


def test_a_list_of_records(tmp_path):
    text = '[[fields]]\nname = "total"\ndescription = "What to pay"\ntype = "amount"'
    assert read(tmp_path, "f.toml", text) == {"total": FIELDS["total"]}


@pytest.mark.parametrize(
    "cell", ["low; n/a", "low|n/a", "low / n/a", "low\nn/a", '[""low"", ""n/a""]', "['low', 'n/a']"]
)
def test_choices_as_people_list_them(tmp_path, cell):
    fields = read(tmp_path, "f.csv", f'name,description,choices\nrisk,How risky?,"{cell}"\n')
    assert fields["risk"]["choices"] == ["low", "n/a"]


def test_a_misspelt_column_is_pointed_out(tmp_path, caplog):
    read(tmp_path, "f.csv", "name,description,choises\npaid,Is it paid?,yes/no\n")
    assert "Did you mean 'choices'?" in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("f.json", '{"a": "x",\n}', "not valid JSON.*line"),
        ("f.json", '{"a": "x", "a": "y"}', "'a' twice"),
        ("f.json", '["total"]', "entry 1"),
        ("f.json", "3", "holds 3"),
        ("f.json", "{}", "no fields"),
        ("f.json", "[" * 10_000, "not valid JSON"),
        ("f.json", '{"a": ' + "9" * 5_000 + "}", "not valid JSON"),
        ("f.toml", "a = " + "9" * 5_000, "not valid TOML"),
        ("f.toml", "total = What to pay", "not valid TOML.*line 1"),
        ("f.csv", "name,type\ntotal,amount\n", "no column 'description'"),
        ("f.csv", "name,description\na,x\n,y\n", "line 3: the field has no name"),
        ("f.csv", "name,description\na,x\na,y\n", "'a' twice"),
        ("f.csv", "name,description,many\na,x,maybe\n", "line 2: many is 'maybe'"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named(tmp_path, name, text, message):
    with pytest.raises(TaskfitError, match=message):
        read(tmp_path, name, text)


def test_a_large_file_is_refused(tmp_path):
    with pytest.raises(TaskfitError, match="larger than the limit"):
        read(tmp_path, "f.json", " " * (limits.FIELDS_FILE_BYTES + 1))


def test_a_small_file_that_unpacks_to_a_large_one_is_refused(tmp_path):
    (tmp_path / "f.json.gz").write_bytes(gzip.compress(b" " * 2_000_000))
    with pytest.raises(TaskfitError, match="larger than the limit"):
        read_fields_file(tmp_path / "f.json.gz")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "name,description\ntotal,The sum"),
        ("a.json", '{"total": "The sum"}'),
        ("a.toml", 'total = "The sum"'),
    ],
)
def test_a_code_fence_round_the_fields_is_passed_over(tmp_path, name, content):
    (tmp_path / name).write_text(f"```{name[2:]}\n{content}\n```\n")
    assert read_fields_file(tmp_path / name) == {"total": "The sum"}
