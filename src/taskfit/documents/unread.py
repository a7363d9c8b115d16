"""Formats that are known and not read, each with its name and the way to convert it."""

_UNREAD = {
    ".doc .dot": ("a file in Word's old format", "Save it as docx or PDF."),
    ".rtf": ("a Rich Text file", "Save it as docx or PDF."),
    ".odt": ("an OpenDocument text", "Save it as docx or PDF."),
    ".pages": ("a Pages document", "Export it as PDF."),
    ".ppt .pptx .odp .key": ("a presentation", "Export it as PDF."),
    ".xps .oxps .epub .mobi .djvu": ("an electronic book or print file", "Convert it to PDF."),
    ".heic .heif .avif": ("a HEIF photo", "Save it as JPEG."),
    ".pst .ost .olm": ("an Outlook data file", "Export its messages as msg, eml or mbox."),
    ".numbers": ("a Numbers spreadsheet", "Export it as xlsx or CSV."),
    ".dta": ("a Stata data set", "Export it as CSV."),
    ".sas7bdat .xpt": ("a SAS data set", "Export it as CSV."),
    ".rds .rdata .rda": ("an R data file", "Write it as CSV or Parquet."),
    ".mdb .accdb .sqlite .db": ("a database", "Export its table as CSV."),
    ".bib .nbib .enl": ("a library of references", "Export it as RIS or CSV."),
    ".7z .rar .tar .tgz": ("an archive other than a zip", "Unpack it, and give the folder."),
    ".mp3 .wav .m4a .mp4 .mov": ("a recording", "Give its transcript."),
}
_BY_SUFFIX = {suffix: kind for suffixes, kind in _UNREAD.items() for suffix in suffixes.split()}


def describe_unread(suffix: str) -> str | None:
    """Return what follows "This is" for a known format that is not read."""
    if suffix not in _BY_SUFFIX:
        return None
    name, remedy = _BY_SUFFIX[suffix]
    return f"{name}, which taskfit does not read. {remedy}"


def refusal(suffix: str) -> str:
    """Return why a file with this ending is not read as a document."""
    if known := describe_unread(suffix):
        return f"This is {known}"
    if suffix in (".zip", ".mbox"):
        return "This holds other files, which are not read here. Give it by itself."
    return "This kind of file is not read as a document. Save it as PDF, docx, eml, html or txt."
