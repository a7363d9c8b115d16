"""MkDocs hooks: they add the pages that lie outside docs/.

Links are written as they work in the repository, and are changed here to work on the site.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent
CARDS = {
    card.relative_to(ROOT).as_posix(): f"models/{card.parent.name}.md"
    for card in sorted(ROOT.glob("src/taskfit/pretrained/*/README.md"))
}
OUTSIDE_PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
    "benchmarks/README.md": "benchmarks.md",
    **CARDS,
}
"""Each file's path in the repository, and its path on the site."""

RELATIVE_LINK = re.compile(r"\[([^\]]*)\]\((?!\w+:)([^)#\s]+)(#[^)]*)?\)")


def on_config(config):
    config.nav.append({"Model cards": list(CARDS.values())})


def on_files(files, config):
    for source, page in OUTSIDE_PAGES.items():
        files.append(File.generated(config, page, abs_src_path=str(ROOT / source)))


def on_page_markdown(markdown, page, **_):
    return RELATIVE_LINK.sub(lambda link: rewrite_link(link, page.file), markdown)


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
