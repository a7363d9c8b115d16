"""`taskfit serve`."""

import logging
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from typer import Argument, Option

from taskfit.cli import console, options
from taskfit.cli.fit_llm import Teaching
from taskfit.errors import TaskfitError
from taskfit.extras import require
from taskfit.model.locate import find_tasks, read_spec
from taskfit.runtimes.policy import Policy, state_policy
from taskfit.serving.address import check_token, listen


def serve(
    tasks: Annotated[
        list[Path] | None, Argument(metavar="TASK", help="Folders, bundles or Hub ids.")
    ] = None,
    workspace: Annotated[
        Path | None, Option(metavar="DIR", help="Where taught tasks are kept. Else read-only.")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8000,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but this machine's own needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        Option(
            envvar="TASKFIT_TOKEN",
            metavar="SECRET",
            help="What clients send. A workspace has its own.",
        ),
    ] = None,
    generator: Annotated[
        str | None, Option(metavar="NAME", help="The generator for new classifiers.")
    ] = None,
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="An encoder for them, without a generator.")
    ] = None,
    llm: Annotated[
        str | None,
        Option(
            metavar="URL",
            help="An OpenAI-compatible server, which the page then offers to send rows to. Its key "
            "is read from OPENAI_API_KEY.",
        ),
    ] = None,
    llm_model: Annotated[
        str | None, Option(metavar="NAME", help="The model that that server is to use.")
    ] = None,
    runtime: options.Runtime = "auto",
    device: options.Device = None,
    threads: options.Threads = None,
) -> None:
    """Serve tasks over HTTP, with a page on which to teach one by correcting it."""
    if not tasks and workspace is None:
        raise TaskfitError(
            "There is nothing to serve. Give tasks, or --workspace DIR to make some."
        )
    check_token(host, token)
    specs = [read_spec(location.folder) for location in find_tasks(tasks or ())]
    # With a workspace, the runtime may be meant for tasks that are yet to be made.
    chosen_runtime = options.chosen_runtime(runtime, specs if workspace is None else ())
    require("serve", "Serving")
    teaching = Teaching.from_flags(llm, llm_model, None, None, inputs=())
    with listen(host, port) as listener, teaching.connect() if teaching else nullcontext() as chat:
        from taskfit.serving.app import build_server
        from taskfit.serving.service import Service

        options.limit_threads(threads)
        state_policy(Policy.IN_BACKGROUND)
        # The package's warnings quote labels and values, and those are the users' texts.
        for handler in logging.getLogger("taskfit").handlers:
            handler.setLevel(logging.ERROR)
        service = Service(
            tasks or (),
            workspace,
            device=device,
            models={"generator": generator, "backbone": backbone},
            runtime=chosen_runtime,
            llm=chat,
        )
        url_host = f"[{host}]" if ":" in host else host
        url = f"http://{url_host}:{listener.getsockname()[1]}"
        if token is None and workspace is not None:
            token = service.workspace.token()
            check_token(host, token)
            url += f"/?token={quote(token)}"
        console.notice(f"Serving on {url} (Ctrl-C stops it)")
        build_server(service, token).run([listener])
