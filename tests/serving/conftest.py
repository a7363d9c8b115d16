import errno
import os
import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from taskfit.serving.address import listen
from taskfit.serving.app import build_server
from taskfit.serving.service import Service


@contextmanager
def running(service, token):
    """A real server on the loopback address, and a client for it."""
    server = build_server(service, token)
    with listen("127.0.0.1", 0) as listener:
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
    """Starting a server stops the one before it."""
    with ExitStack() as stack:

        def start(*tasks, workspace=tmp_path / "workspace", token=None, real=False):
            stack.close()
            service = Service(tasks, workspace, "cpu", {} if real else {"backbone": backbone})
            return stack.enter_context(running(service, token))

        yield start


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
