import io
import os
import tempfile
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor
from email.message import EmailMessage
from pathlib import Path

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from tiny_pdf import lines, make_pdf

from taskfit import limits
from taskfit.documents import pdf
from taskfit.errors import TaskfitError
from taskfit.tables.document_examples import add_document_texts
from taskfit.tables.document_rows import holds_documents, open_documents
from taskfit.tables.io import read_table

PICTURE = "q 99 0 0 99 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"
PASSWORD = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ({'o' * 32}) /U ({'u' * 32}) >>"


def make_zip(files, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def save_word(document):
    saved = io.BytesIO()
    document.save(saved)
    return saved.getvalue()


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def read_rows(path, **options):
    with open_documents(path, **options) as stream:
        return list(stream.rows())


def read_one(tmp_path, name, data):
    """Return the text and the problem of a single file."""
    [row] = read_rows(write(tmp_path, {name: data}) / name)
    assert row[0] == name
    return row[1:]


def test_a_pdf_keeps_its_lines_and_pages(tmp_path):
    data = make_pdf(lines("Invoice 7", "Total 12.50"), "", lines("Thanks"))
    assert read_one(tmp_path, "a.PDF", data) == ["Invoice 7\nTotal 12.50\n\nThanks", ""]


def test_a_hyphen_at_the_end_of_a_line_stays(tmp_path):
    text, _ = read_one(tmp_path, "a.pdf", make_pdf(lines("Anna Smith-", "Jones")))
    assert text.replace("\n", "") == "Anna Smith-Jones"


def test_a_filled_in_pdf_form_gives_its_values(tmp_path):
    data = make_pdf(lines("Claim"), field="/T (f1) /TU (Surname) /V (Okafor)")
    assert read_one(tmp_path, "a.pdf", data) == ["Claim\nSurname: Okafor", ""]


def test_a_scanned_page_among_others_is_named(tmp_path):
    text, problem = read_one(tmp_path, "a.pdf", make_pdf(lines("Cover"), PICTURE))
    assert text == "Cover"
    assert "no text on these pages: 2." in problem


def test_a_word_file_is_read_in_order(tmp_path):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Head"
    document.sections[0].footer.paragraphs[0].text = "Foot"
    document.add_paragraph("One\ntwo").paragraph_format.tab_stops.add_tab_stop(999)
    table = document.add_table(rows=2, cols=2)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Merged"
    table.cell(1, 0).text = "Total"
    table.cell(1, 1).text = "12"
    paragraph = document.add_paragraph("Pay ")._element
    for xml in (
        "<w:del {}><w:r><w:delText>never</w:delText></w:r></w:del>",
        "<w:ins {}><w:r><w:t>to</w:t></w:r></w:ins>",
        "<w:sdt {}><w:sdtContent><w:r><w:t>day</w:t></w:r></w:sdtContent></w:sdt>",
    ):
        paragraph.append(parse_xml(xml.format(nsdecls("w"))))
    text, _ = read_one(tmp_path, "a.docx", save_word(document))
    assert text == "Head\n\nOne\ntwo\nMerged\nTotal\t12\nPay today\n\nFoot"


def test_a_word_text_box_is_read_once(tmp_path):
    """Word stores each box twice: as a drawing, and as VML for versions before 2010."""
    content = "<w:txbxContent><w:p><w:r><w:t>Total 12</w:t></w:r></w:p></w:txbxContent>"
    run = f"""<w:r {nsdecls("w", "wp", "a")} xmlns:v="urn:schemas-microsoft-com:vml"
        xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"
        xmlns:wps="http://schemas.microsoft.com/office/word/2010/wordprocessingShape">
      <mc:AlternateContent>
        <mc:Choice Requires="wps"><w:drawing><wp:anchor>
          <wp:positionH relativeFrom="column"><wp:posOffset>91440</wp:posOffset></wp:positionH>
          <a:graphic><a:graphicData><wps:wsp><wps:txbx>{content}</wps:txbx></wps:wsp>
          </a:graphicData></a:graphic>
        </wp:anchor></w:drawing></mc:Choice>
        <mc:Fallback><w:pict><v:shape><v:textbox>{content}</v:textbox></v:shape></w:pict>
        </mc:Fallback>
      </mc:AlternateContent>
    </w:r>"""
    document = docx.Document()
    paragraph = document.add_paragraph("Before")
    paragraph._element.append(parse_xml(run))
    paragraph.add_run("After")
    assert read_one(tmp_path, "a.docx", save_word(document)) == ["Before\nTotal 12\nAfter", ""]


def test_html_gives_what_a_browser_shows(tmp_path):
    page = """<title>Tab</title><style>p {}</style><script>let a = "<p>"</script><!-- note -->
    <h1>Caf&eacute;</h1><p>In<b>voice</b>
       <i>7</i><br>Paid</p>
    <table><tr> <td><p>Total</p></td> <td><p>12</p></td></tr><tr><td>Tax<td>2</table>
    <pre>a  b\nc</pre>"""
    expected = "Café\nInvoice 7\nPaid\nTotal\t12\nTax\t2\na  b\nc"
    assert read_one(tmp_path, "a.html", page.encode()) == [expected, ""]


def test_an_email_gives_headers_body_and_attachments(tmp_path):
    message = EmailMessage()
    message["From"] = "ann@example.com"
    message["Subject"] = "Café bill"
    message.set_content("Voilà", charset="latin-1", cte="quoted-printable")
    message.add_alternative("<p>The same again</p>", subtype="html")
    for name, data in {"bill.pdf": make_pdf(lines("Total 5")), "a.xls": b"x"}.items():
        message.add_attachment(data, maintype="application", subtype="octet-stream", filename=name)
    text, problem = read_one(tmp_path, "a.eml", message.as_bytes())
    assert text == "From: ann@example.com\nSubject: Café bill\n\nVoilà\n\nTotal 5"
    assert problem.startswith("Attachment 'a.xls': This kind of file is not read")


def test_an_email_in_html_without_a_charset(tmp_path):
    data = "Subject: Hi\r\nContent-Type: text/html\r\n\r\n<p>£5</p><p>due</p>".encode()
    assert read_one(tmp_path, "a.eml", data) == ["Subject: Hi\n\n£5\ndue", ""]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_file_is_one_row(tmp_path, encoding):
    data = "Ofﬁce café\r\n\r\n\r\nTotal\xa0£5 \0\r\n".encode(encoding)
    assert read_one(tmp_path, "a.txt", data) == ["Office café\n\nTotal £5", ""]


@pytest.mark.parametrize(
    ("name", "data", "problem"),
    [
        ("a.pdf", make_pdf(PICTURE), "no text"),
        ("a.pdf", make_pdf(lines("Secret"), trailer=PASSWORD), "encrypted"),
        ("a.pdf", b"%PDF-1.4 cut", "damaged"),
        ("a.pdf", b"", "empty"),
        ("a.docx", b"\xd0\xcf\x11\xe0", "password"),
        ("a.docx", b"words", "damaged"),
        ("a.docx", make_zip({"a.xml": "<a/>"}), "damaged"),
        ("a.docx", make_zip({"[Content_Types].xml": "<a"}), "damaged"),
        ("a.html", b"<p> </p>", "no text"),
        ("a.txt", b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not valid"),
        ("a.jpg", b"picture", "damaged"),
        ("a.xyz", b"picture", "not read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_a_row_and_the_rest_go_on(tmp_path, caplog, name, data, problem):
    bad, good = read_rows(write(tmp_path, {name: data, "b.txt": b"Fine"}))
    assert bad[:2] == [name, ""]
    assert problem in bad[2]
    assert good == ["b.txt", "Fine", ""]
    assert "1 of 2" in caplog.text


@pytest.mark.parametrize(
    ("limit", "name", "data"),
    [
        ("DOCUMENT_BYTES", "a.txt", b"long"),
        ("DOCUMENT_BYTES", "a.zip", make_zip({"a.txt": "long"})),
        ("DOCUMENT_CHARACTERS", "a.txt", b"long"),
        ("DOCUMENT_CHARACTERS", "a.pdf", make_pdf(lines("long"))),
        ("DOCUMENT_PAGES", "a.pdf", make_pdf(lines("a"), lines("b"))),
        ("DOCUMENT_MARKUP_BYTES", "a.html", b"long"),
        ("DOCUMENT_MARKUP_BYTES", "a.docx", make_zip({"a.xml": "<a/>"})),
        ("HTML_DEPTH", "a.html", b"<b><i>deep"),
        ("EMAIL_LINES", "a.eml", b"Subject: a\n\nb"),
        ("UNPACKED_BYTES", "a.docx", make_zip({"a.png": "long"})),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_past_a_limit_gets_a_row(tmp_path, monkeypatch, limit, name, data):
    monkeypatch.setattr(limits, limit, 1)
    [(_, text, problem)] = read_rows(write(tmp_path, {name: data}) / name)
    assert text == ""
    assert "the limit" in problem


@pytest.mark.parametrize(
    ("limit", "name"),
    [("DOCUMENT_FILES", "in"), ("DOCUMENT_FILES", "in.zip"), ("ARCHIVE_BYTES", "in.zip")],
)
def test_a_collection_past_a_limit_is_refused(tmp_path, monkeypatch, limit, name):
    files = {"a.txt": b"a", "b.txt": b"b"}
    write(tmp_path / "in", files)
    write(tmp_path, {"in.zip": make_zip(files)})
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(TaskfitError, match="the limit"):
        read_rows(tmp_path / name)


@pytest.mark.parametrize("packed", [False, True])
def test_natural_order_without_hidden_files(tmp_path, packed):
    names = ["2.txt", "10.txt", "a9.txt", "A10.txt", "b/1.txt", "é.txt"]
    hidden = [".DS_Store", "~$a.docx", ".git/a.txt", "__MACOSX/a.txt", "b/Thumbs.db"]
    files = {name: name.encode() for name in hidden + names[::-1]}
    path = (
        write(tmp_path, {"a.zip": make_zip(files)}) / "a.zip" if packed else write(tmp_path, files)
    )
    assert read_rows(path) == [[name, name, ""] for name in names]
    assert len(read_rows(path, limit=2)) == 2


def test_a_damaged_member_of_a_zip_gets_a_row(tmp_path):
    packed = make_zip({"a.txt": "first", "b.txt": "second"}, zipfile.ZIP_STORED)
    bad, good = read_rows(write(tmp_path, {"a.zip": packed.replace(b"first", b"worst")}) / "a.zip")
    assert "damaged in its zip" in bad[2]
    assert good[1] == "second"


def test_an_encrypted_member_of_a_zip_gets_a_row():
    """The file is from Info-ZIP: `zip -P secret locked.zip a.txt`, then `zip locked.zip b.txt`."""
    locked, plain = read_rows(Path(__file__).with_name("locked.zip"))
    assert locked == ["a.txt", "", "The file is encrypted in its zip. Unpack it first."]
    assert plain == ["b.txt", "second", ""]


@pytest.mark.skipif(os.name != "posix", reason="Needs pipes and links.")
def test_pipes_and_links_get_rows(tmp_path):
    os.mkfifo(tmp_path / "a.txt")
    (tmp_path / "b.txt").symlink_to("missing")
    (tmp_path / "loop").symlink_to(tmp_path)
    pipe, dangling, loop = read_rows(tmp_path)
    assert "not an ordinary file" in pipe[2]
    assert "cannot be read" in dangling[2]
    assert "is a link" in loop[2]


@pytest.mark.parametrize(
    ("name", "message"),
    [("missing", "does not exist"), ("in", "holds no PDF"), ("a.zip", "opened as a zip")],
)
def test_an_input_without_documents_is_refused(tmp_path, name, message):
    write(tmp_path, {"in/a.csv": b"text", "a.zip": b"cut"})
    with pytest.raises(TaskfitError, match=message):
        read_rows(tmp_path / name)


def test_texts_are_read_once_and_leave_no_copy(tmp_path, monkeypatch):
    folder = write(tmp_path / "in", {"a.txt": b"A", "b.txt": b"B"})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with open_documents(folder) as stream:
        (folder / "a.txt").unlink()
        for one, other in zip(stream.rows(), stream.rows(), strict=True):
            assert one == other
        assert [row[1] for row in stream.rows()] == ["A", "B"]
    assert list(tmp_path.iterdir()) == [folder]


def test_which_inputs_are_documents(tmp_path):
    for name in ("", "a.ZIP", "a.pdf", "a.docx", "a.eml", "a.htm"):
        assert holds_documents(tmp_path / name)
    for name in ("a.txt", "a.csv", "a.xlsx", "-"):
        assert not holds_documents(tmp_path / name)


@pytest.fixture
def read_sheet(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, **options):
        path = write(tmp_path, {"sheet.csv": text.encode()}) / "sheet.csv"
        return add_document_texts(read_table(path), path, **options)

    return read


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": b"A", "x/b.txt": b"B"},
        {"in/a.txt": b"A", "in/x/b.txt": b"B", "other/a.txt": b"wrong"},
        {"in.zip": make_zip({"a.txt": "A", "x/b.txt": "B"})},
    ],
)
def test_a_sheet_finds_the_documents_that_it_names(tmp_path, read_sheet, files):
    write(tmp_path, files)
    table = read_sheet("file,problem,description\na.txt,,1\nx\\b.txt,,2\nc.doc,not read,\n")
    assert table.columns[-1] == "text"
    assert [row[-1] for row in table.rows] == ["A", "B", ""]


def test_documents_in_two_places_must_be_chosen(tmp_path, read_sheet):
    write(tmp_path, {"may/a.txt": b"May", "june/a.txt": b"June"})
    with pytest.raises(TaskfitError, match="several places: 'june', 'may'"):
        read_sheet("file,label\na.txt,x\n")
    table = read_sheet("file,label\na.txt,x\n", folder=tmp_path / "may")
    assert table.rows == [["a.txt", "x", "May"]]


def test_missing_documents_are_named(tmp_path, read_sheet):
    with pytest.raises(TaskfitError, match="not near it"):
        read_sheet("file,label\na.txt,x\n")
    write(tmp_path, {"a.txt": b"A"})
    with pytest.raises(TaskfitError, match=r"lacks 'b\.txt'"):
        read_sheet("file,label\na.txt,x\nb.txt,y\n")


@pytest.mark.parametrize("column", ["text", "sentence"])
def test_a_sheet_with_its_own_texts_stays_as_it_is(read_sheet, column):
    assert read_sheet(f"file,{column}\na.txt,Hello\n").rows == [["a.txt", "Hello"]]


def test_pdfium_is_never_called_by_two_threads_at_once(monkeypatch):
    read_pages = pdf._read_pages
    readers = []

    def read_alone(document):
        readers.append(document)
        content = read_pages(document)
        assert readers.pop() is document
        assert not readers
        return content

    monkeypatch.setattr(pdf, "_read_pages", read_alone)
    data = make_pdf(*[lines("Total 5")] * 50)
    with ThreadPoolExecutor(4) as pool:
        assert {
            content.text.count("Total 5") for content in pool.map(pdf.read_pdf, [data] * 40)
        } == {50}


def test_megabytes_of_unclosed_tags_are_read(tmp_path):
    """A parser that searches anew from each < needs days for this."""
    assert read_one(tmp_path, "a.html", b"<p>x</p>" + b"a <b c " * 500_000) == ["x\na", ""]


def test_text_under_deeply_nested_tags_is_read(tmp_path):
    page = "<font>a " * 5_000 + "</body></html><p>R&amp;D 1 < 2"
    assert read_one(tmp_path, "a.html", page.encode()) == ["a " * 4_999 + "a\nR&D 1 < 2", ""]


@pytest.mark.parametrize("header", ["Subject", "To", "Content-Disposition"])
def test_an_endless_header_takes_little_memory(tmp_path, header):
    data = f"{header}: " + "=?utf-8?q?caf=C3=A9?=\n " * 5_000 + "x\n\nThe body"
    tracemalloc.start()
    text, problem = read_one(tmp_path, "a.eml", data.encode())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20_000_000
    assert text.endswith("The body")
    assert ("was cut" in problem) == (header != "Content-Disposition")


@pytest.mark.parametrize(
    ("name", "encoding"), [("café.txt", "utf-8"), ("请求书.txt", "utf-8"), ("café.txt", "cp437")]
)
def test_names_in_a_zip_that_does_not_state_their_encoding(tmp_path, name, encoding):
    placeholder = "x" * len(name.encode(encoding))
    data = make_zip({placeholder: "Fine"}).replace(placeholder.encode(), name.encode(encoding))
    assert read_rows(write(tmp_path, {"a.zip": data}) / "a.zip") == [[name, "Fine", ""]]
