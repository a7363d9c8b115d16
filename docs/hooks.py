"""MkDocs hooks: they add the pages that lie outside docs/, and write the command-line reference.

Links are written as they work in the repository, and are changed here to work on the site.
"""

import html
import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File
from typer.main import get_command

from taskfit.cli.app import app

ROOT = Path(__file__).parent.parent
CARDS = {
    card.relative_to(ROOT).as_posix(): f"models/{card.parent.name}.md"
    for card in sorted(ROOT.glob("src/taskfit/pretrained/*/README.md"))
}
OUTSIDE_PAGES = {"README.md": "index.md", "CONTRIBUTING.md": "contributing.md", **CARDS}
"""Each file's path in the repository, and its path on the site."""

RELATIVE_LINK = re.compile(r"\[([^\]]*)\]\((?!\w+:)([^)#\s]+)(#[^)]*)?\)")
COMMANDS_MARK = "<!-- commands -->"


def on_config(config):
    config.nav.append({"Model cards": list(CARDS.values())})


def on_files(files, config):
    for source, page in OUTSIDE_PAGES.items():
        files.append(File.generated(config, page, abs_src_path=str(ROOT / source)))


def on_page_markdown(markdown, page, **_):
    markdown = RELATIVE_LINK.sub(lambda link: rewrite_link(link, page.file), markdown)
    if COMMANDS_MARK in markdown:
        markdown = markdown.replace(COMMANDS_MARK, describe_commands())
    return markdown


def rewrite_link(link, file):
    """Return a link as it works on the site. MkDocs reports one that leads nowhere."""
    text, path, anchor = link.groups(default="")
    target = (Path(file.abs_src_path).parent / path).resolve()
    if not target.exists():
        return link[0]
    in_repository = target.relative_to(ROOT.resolve()).as_posix()
    if in_repository in OUTSIDE_PAGES:
        on_site = OUTSIDE_PAGES[in_repository]
    elif in_repository.startswith("docs/"):
        on_site = in_repository.removeprefix("docs/")
    else:
        return text  # Source files are not on the site.
    return f"[{text}]({posixpath.relpath(on_site, posixpath.dirname(file.src_uri) or '.')}{anchor})"


def describe_commands():
    """Return a section for each command, with a table of its arguments and options."""
    lines = []
    for name, command in get_command(app).commands.items():
        context = command.context_class(command, info_name=f"taskfit {name}")
        usage = " ".join(command.collect_usage_pieces(context))
        lines += [f"## {name}", "", command.help, "", f"```\ntaskfit {name} {usage}\n```", ""]
        if command.params:
            lines += ["| argument | meaning |", "| --- | --- |"]
        for parameter in command.params:
            record = parameter.get_help_record(context)
            if record is not None:
                spelling, meaning = record
                lines.append(f"| <code>{escape_cell(spelling)}</code> | {escape_cell(meaning)} |")
        lines.append("")
    return "\n".join(lines)


def escape_cell(text):
    """Return help text as HTML for a table's cell, without the escapes meant for a terminal."""
    return html.escape(text.replace("\\[", "[")).replace("|", "&#124;").replace("\n", " ")
