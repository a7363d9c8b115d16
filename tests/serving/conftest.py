import errno
import os
import re
import shutil
import threading
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx
import pytest
from page_tools import BROWSER_FLAGS, PATIENCE_MS
from playwright.sync_api import sync_playwright

from taskfit.model.options import FitOptions
from taskfit.model.outputs.fields import ChoiceOutput, FieldOutput
from taskfit.serving.address import listen
from taskfit.serving.app import build_server
from taskfit.serving.service import Service


@contextmanager
def running(service, token, port=0):
    """A real server on the loopback address, and a client for it."""
    server = build_server(service, token)
    with listen("127.0.0.1", port) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
                client.get("/health")
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def serve(backbone, tmp_path):
    """Starting a server stops the one before it, and so does `serve.stop()`."""
    with ExitStack() as stack:

        def start(
            *tasks, workspace=tmp_path / "workspace", token=None, real=False, port=0, llm=None
        ):
            stack.close()
            service = Service(
                tasks, workspace, "cpu", {} if real else {"backbone": backbone}, llm=llm
            )
            return stack.enter_context(running(service, token, port))

        start.stop = stack.close
        yield start


@pytest.fixture
def tiny_extractors(backbone, monkeypatch):
    """Makes the server fit extractors on the tiny backbone, as it does classifiers."""
    tiny_options = FitOptions(backbone=backbone, steps=2)
    for kind in (FieldOutput, ChoiceOutput):
        monkeypatch.setattr(kind, "own_options", lambda self, options: tiny_options)


@pytest.fixture
def hold(monkeypatch):
    """Returns a function that makes calls of `owner.name` wait until its `release` is set."""
    gates = []

    def hold(owner, name):
        original = getattr(owner, name)
        gate = SimpleNamespace(reached=threading.Event(), release=threading.Event())

        def held(*arguments, **options):
            gate.reached.set()
            gate.release.wait(60)
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, held)
        gates.append(gate)
        return gate

    yield hold
    for gate in gates:
        gate.release.set()


@pytest.fixture
def full_disk(monkeypatch):
    """Returns a context in which a file of more than `free_bytes` cannot be written."""

    @contextmanager
    def leave(free_bytes):
        def fsync(descriptor):
            if os.fstat(descriptor).st_size > free_bytes:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            yield

    return leave


@pytest.fixture(scope="module")
def browser():
    found = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    with sync_playwright() as playwright:
        path = next(filter(None, found), None)
        yield playwright.chromium.launch(executable_path=path, args=BROWSER_FLAGS)


@pytest.fixture
def page(browser):
    """A tab in which no script may fail, and which may ask no other host for anything."""
    page = browser.new_page(viewport={"width": 1100, "height": 760}, ignore_https_errors=True)
    page.set_default_timeout(PATIENCE_MS)
    faults = []
    addresses = []

    def note_dialog(dialog):
        if dialog.type != "beforeunload":
            faults.append(dialog.message)
        dialog.accept()

    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", note_dialog)
    page.on("request", lambda request: addresses.append(request.url))
    yield page
    page.close()
    assert faults == []
    assert all(re.match(r"(blob:)?https?://127\.0\.0\.1:", address) for address in addresses)
