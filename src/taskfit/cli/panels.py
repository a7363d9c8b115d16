"""Help that lists a command's flags under the headings that they name."""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand


class CommandWithPanels(TyperCommand):
    """Groups plain help by `rich_help_panel`.

    Typer does so only in its markup mode, which would also wrap each error in a box.
    """

    def format_options(self, ctx: Any, formatter: Any) -> None:
        panels: dict[str, list[tuple[str, str]]] = defaultdict(list, Arguments=[], Options=[])
        for parameter in self.get_params(ctx):
            row = parameter.get_help_record(ctx)
            if row is not None:
                usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
                panels[getattr(parameter, "rich_help_panel", None) or usual].append(row)
        for heading, rows in panels.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)
