import pytest

from taskfit import TaskfitError
from taskfit.tables.columns import ColumnChoice
from taskfit.tables.examples import read_examples
from taskfit.tables.fields import read_values
from taskfit.tables.io import ReadOptions
from taskfit.tables.labels import match_labels, read_label_file
from taskfit.text.names import Columns


@pytest.fixture
def read(tmp_path):
    def read(*contents, declared=(), suffix="csv", **columns):
        paths = [tmp_path / f"{number}.{suffix}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_text(content, encoding="utf-8")
        return read_examples(paths, declared, Columns(**columns), ReadOptions())

    return read


@pytest.mark.parametrize(
    "header",
    [
        "text,label",
        " Message , CATEGORY ",
        "Review,Class",
        "body,intent",
        "comment,tag",
        "Satz,label",
    ],
)
def test_usual_column_names(read, header):
    examples = read(f"{header}\na,x\nb,y\n")
    assert examples.texts == ["a", "b"]
    assert examples.labels == ["x", "y"]


def test_flags_join_columns_and_find_the_header(read):
    content = "Export\n\nSubject,Ticket Body,Queue,label\nHi,there,x,\n,alone,y,\n"
    examples = read(content, text=("subject", "ticket_body"), label="queue")
    assert examples.texts == ["Hi\nthere", "alone"]
    assert examples.columns == Columns(text=("Subject", "Ticket Body"), label="Queue")


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("text,body,label\na,b,x", {}, "'text', 'body'.*--text-column"),
        ("text,label,category\na,b,x", {}, "'label', 'category'.*--label-column"),
        ("foo,bar,label\na,b,x", {}, "'foo', 'bar', 'label'.*--text-column"),
        ("id,text\n1,a", {}, "'id', 'text'.*--label-column"),
        ("text,label\na,x", {"text": ("txet",)}, "no column 'txet'. Did you mean 'text'"),
        ("text,text,label\na,b,x", {"text": ("text",)}, "2 columns named"),
        ("text,label\na,x", {"text": ("text",), "label": "text"}, "both text and label"),
        ("text,label\na,\n", {}, "no labelled row"),
        ("text,label\n" + "\n".join(f"t{n},{n}" for n in range(1001)), {}, "limit is 1,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_doubt_lists_the_columns_and_the_flag(read, content, columns, message):
    with pytest.raises(TaskfitError, match=message):
        read(content, **columns)


def test_labels_stay_as_typed(read):
    labels = ["007", "7", "1.10", "1.1", "NA", "None", "2024-01-02"]
    assert read("text,label\n" + "".join(f"t{c},{c}\n" for c in labels)).labels == labels


@pytest.mark.parametrize(
    ("values", "labels"),
    [("0 1", [0, 1]), ("true false", [True, False]), ("1.10 2", ["1.10", "2"])],
)
def test_json_labels_keep_a_plain_type(read, values, labels):
    content = "".join(f'{{"text": "t{value}", "label": {value}}}\n' for value in values.split())
    assert repr(read(content, suffix="jsonl").labels) == repr(labels)


def test_spellings_are_merged_with_a_notice(read, caplog):
    assert read("text,label\na,Bug\nb,bug\nc, bug\u00a0\nd,bug\n").labels == ["bug"] * 4
    assert "'Bug' into 'bug'" in caplog.text
    assert read("text,label\na,bug\n", declared=[("BUG", "")]).labels == ["BUG"]


def test_near_twins_are_kept_apart_with_a_warning(read, caplog):
    labels = ["top up", "top-up.", "C", "C++", "-1", "1"]
    assert read("text,label\n" + "".join(f"t{c},{c}\n" for c in labels)).labels == labels
    assert [message[:33] for message in caplog.messages] == ["'top up' and 'top-up.' are separa"]


def test_rows_without_a_label_are_counted(read, caplog):
    assert read("text,label\na,x\nb,\nc, \n,y\ntext,label\n").texts == ["a"]
    assert "skipped 2 rows without a label" in caplog.text
    assert "skipped 1 row without a text" in caplog.text


def test_a_later_file_corrects_an_earlier_one_quietly(read, caplog):
    examples = read("text,label\na,x\nb,x\n", "Message,Class\nb,y\na,\n")
    assert examples.texts == ["a", "b"]
    assert examples.labels == ["x", "y"]
    assert "two labels" not in caplog.text


def test_two_labels_in_one_file_get_a_warning(read, caplog):
    assert read("text,label\na,x\nb,x\na,y\n").labels == ["y", "x"]
    assert "'a' has two labels, 'x' (line 2) and 'y' (line 4)" in caplog.text


def test_an_undeclared_label_is_named_by_its_line(read):
    with pytest.raises(TaskfitError, match=r"line 3.*'biling'.*Did you mean 'billing'"):
        read("text,label\na,bug\nb,biling\n", declared=[("billing", ""), ("bug", "")])


@pytest.mark.parametrize(
    ("name", "content", "description"),
    [
        ("a.txt", "bug\r\n\r\nidea\r\n", ""),
        ("a.txt", "bug=it broke, badly\nidea", "it broke, badly"),
        ("a.txt", "```text\nbug=it broke\nidea\n```\n", "it broke"),
        ("a.csv", "```csv\nlabel,description\nbug,it broke\nidea,\n```\n", "it broke"),
        ("a.csv", "~~~\nbug\nidea\n~~~", ""),
        ("a.csv", "bug\nidea\n", ""),
        ("a.csv", "Label\nbug\nidea\n", ""),
        ("a.csv", "description;name\nit broke;bug\n;idea\n", "it broke"),
        ("a.json", '["bug", "idea"]', ""),
        ("a.json", '{"bug": "it broke", "idea": null}', "it broke"),
    ],
)
def test_label_files(tmp_path, name, content, description):
    (tmp_path / name).write_bytes(content.encode("utf-16"))
    assert read_label_file(tmp_path / name) == [("bug", description), ("idea", "")]


def test_cells_are_matched_to_a_tasks_labels():
    assert match_labels([" BUG", "'+ve", "new", "New"], ["bug", "+ve"]) == [
        "bug",
        "+ve",
        "new",
        "new",
    ]
    assert repr(match_labels(["TRUE", "4", "1"], [True, 4.0, 1])) == "[True, 4.0, 1]"


def test_a_guarded_text_corrects_the_text_that_it_was_written_from(read):
    examples = read("text,label\n@acme late,bug\n", "text,label\n'@acme late,delivery\n")
    assert examples.texts == ["@acme late"]
    assert examples.labels == ["delivery"]


def test_a_column_of_ids_as_the_label_gets_a_warning(read, caplog):
    content = "id,text,label\n" + "".join(f"{n},text {n},x\n" for n in range(30))
    read(content)
    assert not caplog.text
    read(content, label="id")
    assert "Every row has its own label. If 'id' holds ids" in caplog.text


def test_examples_may_name_their_documents(tmp_path):
    folder = tmp_path / "far" / "away"
    folder.mkdir(parents=True)
    (folder / "a.txt").write_text("Ship it to York")
    paths = [tmp_path / "examples.csv"]
    paths[0].write_text("file,label,city\na.txt,order,York\n")
    options = ReadOptions(documents_in=folder)
    assert read_examples(paths, (), Columns(), options).texts == ["Ship it to York"]
    rows = read_values(paths, ["city"], ColumnChoice(Columns(), Columns()), options)
    assert rows.texts == ["Ship it to York"]
    assert read_examples(paths, (), Columns(text=("file",)), ReadOptions()).texts == ["a.txt"]
    with pytest.raises(TaskfitError, match="Leave one out"):
        read_examples(paths, (), Columns(text=("file",)), options)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "txt"])
def test_an_empty_file_is_called_so(read, suffix):
    with pytest.raises(TaskfitError, match="is empty"):
        read("", suffix=suffix)
