import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx2
import pytest

from lesson_kit.offline import SimulatedAPI, simulated_client

KEY = "sk-ant-dummy-for-tests"


@pytest.fixture
def project(tmp_path):
    """Make a project folder from names and their text or bytes."""

    def make(files=()):
        root = tmp_path / "my projéct"
        root.mkdir(exist_ok=True)
        for name, content in dict(files).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return root

    return make


@pytest.fixture
def model():
    """A client whose model gives these replies in turn, and the requests that it was sent."""

    def make(*replies, **limits):
        requests = []

        def script(request):
            requests.append(request)
            reply = replies[min(len(requests), len(replies)) - 1]
            return reply(request) if callable(reply) else reply

        return simulated_client(SimulatedAPI(script, **limits)), requests

    return make


@pytest.fixture
def server(monkeypatch):
    """The simulated API on a loopback socket, where a live client will find it."""
    api = SimulatedAPI()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            server.keys.append(self.headers["authorization"])
            response = api.handle(httpx2.Request("POST", f"http://api{self.path}", content=body))
            content = response.read()
            if server.fault == "refuse" or len(server.keys) == server.refused_request:
                response = httpx2.Response(401, json={"error": {"message": f"Bad key {KEY}"}})
                content = response.read()
            self.send_response(response.status_code)
            self.send_header("content-type", response.headers["content-type"])
            self.send_header("content-length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if server.fault == "drop" else content)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.keys, server.fault, server.refused_request = [], None, None
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
