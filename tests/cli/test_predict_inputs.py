"""What `predict` reads: documents, and standard input."""

import sys
import zipfile

import docx
import pytest
import tiny

from taskfit import load

TEXTS = tiny.sentences(1)[0]


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "letters"
    folder.mkdir()
    (folder / "a.txt").write_text(f"{TEXTS[0]}\n{TEXTS[0]}")
    (folder / "b.pdf").write_bytes(b"%PDF-1.4 cut short")
    document = docx.Document()
    document.add_paragraph(TEXTS[1])
    document.save(str(folder / "c.docx"))
    return folder


def test_a_folder_gives_a_row_for_each_document_even_a_broken_one(cli, task, folder):
    header, first, broken, last = cli("predict", task, folder).rows
    assert header == ["file", "problem", "prediction", "confidence"]
    assert first[:3] == ["a.txt", "", load(task).predict([f"{TEXTS[0]}\n{TEXTS[0]}"])[0]]
    assert last[:3] == ["c.docx", "", load(task).predict(TEXTS[1:2])[0]]
    assert broken[0] == "b.pdf"
    assert broken[1]
    assert broken[2:] == ["", ""]


def test_a_zip_written_to_a_file_gives_the_rows_of_its_folder(cli, task, folder, tmp_path):
    with zipfile.ZipFile(tmp_path / "letters.zip", "w") as archive:
        for path in folder.iterdir():
            archive.write(path, path.name)
    cli("predict", task, tmp_path / "letters.zip", "-o", tmp_path / "out.csv", "--raw")
    assert (tmp_path / "out.csv").read_bytes().decode() == cli("predict", task, folder).out


def test_a_txt_file_is_lines_unless_it_is_called_a_document(cli, task, folder):
    assert len(cli("predict", task, folder / "a.txt").rows) == 3
    _, row = cli("predict", task, folder / "a.txt", "--documents").rows
    assert row[0] == "a.txt"


def test_documents_have_no_text_column(cli, task, folder):
    outcome = cli("predict", task, folder, "--text-column", "body")
    assert outcome.status == 2
    assert "Leave --text-column and --sheet out" in outcome.err


def test_fields_from_a_file_are_extracted_from_documents(cli, t5, folder, tmp_path):
    (tmp_path / "fields.json").write_text('{"fruit": "the fruit"}')
    flags = ["--fields", tmp_path / "fields.json", "--field", "tool=the tool", "--backbone", t5]
    assert cli("fit", *flags, "-o", tmp_path / "things").status == 0
    header, *rows = cli("predict", tmp_path / "things", folder).rows
    assert header == ["file", "problem", "fruit", "fruit_confidence", "tool", "tool_confidence"]
    assert [row[0] for row in rows] == ["a.txt", "b.pdf", "c.docx"]


@pytest.mark.parametrize("command", ["predict", "suggest"])
def test_the_output_never_replaces_the_file_behind_standard_input(
    cli, task, examples, monkeypatch, command
):
    before = examples.read_bytes()
    with examples.open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        outcome = cli(command, task, "-", "-o", examples)
    assert "is also an input" in outcome.err
    assert examples.read_bytes() == before


@pytest.mark.parametrize("command", ["predict", "suggest"])
def test_a_terminal_is_shown_control_characters(cli, task, tmp_path, monkeypatch, command):
    (tmp_path / "rows.csv").write_text("text\ncat \x1b[2J\n")
    assert "\x1b[2J" in cli(command, task, tmp_path / "rows.csv").out
    monkeypatch.setattr(sys.stdout.buffer, "isatty", lambda: True)
    assert "cat \\x1b[2J" in cli(command, task, tmp_path / "rows.csv").out
