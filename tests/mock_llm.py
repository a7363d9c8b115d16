"""A Chat Completions server on this machine, whose replies a test decides."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer

import tiny


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def completion(content, finish_reason="stop", refusal=None):
    content = json.dumps(content) if isinstance(content, dict) else content
    message = {"role": "assistant", "content": content, "refusal": refusal}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return Response({"id": "1", "object": "chat.completion", "choices": [choice]})


def failure(status, message="No.", **headers):
    headers = {"Retry_After": "0.001"} | headers
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Response({"error": {"message": message}}, status, headers)


def topic_of(text):
    return next(topic for topic, words in tiny.TOPICS.items() if set(words) & set(text.split()))


class MockLlm(HTTPServer):
    """Gives each of `script` once, and then what `answer` makes of the text."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/v1"
        self.script = []
        self.answer = lambda text: completion({"prediction": topic_of(text)})
        self.requests = []
        self.authorizations = []

    @property
    def texts(self):
        return [request["messages"][-1]["content"] for request in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        server.authorizations.append(self.headers["Authorization"])
        response = server.script.pop(0) if server.script else server.answer(server.texts[-1])
        if self.path != "/v1/chat/completions":
            response = failure(404)
        if response is None:  # The connection drops.
            return
        body = response.body
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(response.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in (headers | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def running():
    with MockLlm() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
