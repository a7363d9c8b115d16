import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest
import uvicorn

from taskfit.serving.address import listen
from taskfit.serving.app import build_app
from taskfit.serving.service import Service


@contextmanager
def running(service, token):
    """A real server on the loopback address, and a client for it."""
    config = uvicorn.Config(build_app(service, token), log_config=None, access_log=False, ws="none")
    server = uvicorn.Server(config)
    with listen("127.0.0.1", 0) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
                client.service = service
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
