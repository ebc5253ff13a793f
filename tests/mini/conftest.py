import pytest

from lesson_kit.offline import SimulatedAPI, simulated_client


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
