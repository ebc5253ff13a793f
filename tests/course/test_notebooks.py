import itertools
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import nbformat
import pytest
from refresh_notebooks import execute, make_repeatable, notebooks_named

import lesson_kit as kit
from lesson_kit.core.files import NOTEBOOKS
from lesson_kit.course import bank
from lesson_kit.offline import SimulatedAPI

PATHS = sorted(NOTEBOOKS.glob("*.ipynb"))
MEASURES_THE_MACHINE = "10"
WIDGETS = r"kit\.(explore|what_if_sliders|calculator)\("
each_notebook = pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem[:2])


def read(path):
    return nbformat.read(path, as_version=4)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def words(notebook):
    """All the text that was shown, with each chart's description. Pictures differ by system."""
    return [
        output.get("text") or output.data.get("text/markdown") or output.data.get("text/plain", "")
        for output in outputs(notebook)
    ]


@pytest.fixture
def api_on_loopback():
    """Settings that would send a live client to a simulated API, and the requests it gets."""
    api, paths = SimulatedAPI(), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            paths.append(self.path)
            body = self.rfile.read(int(self.headers["content-length"]))
            response = api.handle(httpx2.Request("POST", self.path, content=body))
            self.send_response(response.status_code)
            self.send_header("content-type", response.headers["content-type"])
            self.end_headers()
            self.wfile.write(response.read())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}"
        yield {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": address, "no_proxy": "*"}, paths
        server.shutdown()


@each_notebook
def test_runs_offline_even_with_a_key_and_matches_its_stored_outputs(
    path, api_on_loopback, network_guard, tmp_path
):
    with_a_key, requests = api_on_loopback
    notebook = read(path)
    notebook.cells.append(nbformat.v4.new_code_cell("import sys; print(*sys.modules)"))
    nbformat.write(notebook, tmp_path / path.name)
    ran = execute(tmp_path / path.name, **with_a_key, **network_guard.variables)
    modules = "".join(output.text for output in ran.cells.pop().outputs).split()
    assert "lesson_kit.core" in modules
    assert "lesson_kit.extras" not in modules or int(path.name[:2]) > 5
    assert requests == network_guard.attempts() == []
    make_repeatable(ran)
    if not path.name.startswith(MEASURES_THE_MACHINE):
        assert words(ran) == words(read(path)), "run scripts/refresh_notebooks.py"


@pytest.mark.parametrize(("number", "paid_requests"), [("01", 7), ("02", 1), ("05", 4)])
def test_runs_live_with_few_paid_requests(number, paid_requests, api_on_loopback):
    with_a_key, requests = api_on_loopback
    ran = execute(*notebooks_named([number]), **with_a_key, LESSON_KIT_LIVE="1")
    assert requests.count("/v1/messages") == paid_requests
    assert "Live mode" in words(ran)[0]


@each_notebook
def test_stored_outputs_are_clean(path):
    notebook = read(path)
    assert words(notebook)
    assert not [out for out in outputs(notebook) if out.get("name") == "stderr"]
    text = path.read_text(encoding="utf-8")
    assert str(kit.DATA.parent) not in text
    assert not re.search(r"(msg|toolu|req)_sim|0x[0-9a-f]{8}\b|/tmp/", text)


@each_notebook
def test_prose_is_short_and_renders(path):
    for cell in read(path).cells:
        if cell.cell_type == "markdown":
            assert len(cell.source.split()) <= 160
            # Two bare dollar signs in a paragraph turn into mathematics.
            for paragraph in re.sub(r"`.*?`|\\\\\$", "", cell.source).split("\n\n"):
                assert paragraph.count("$") < 2, paragraph
            prose = re.sub(r"```.*?```", "", cell.source, flags=re.DOTALL)
            for link in re.findall(r"\]\((?!https://)(.*?)\)", prose):
                assert (NOTEBOOKS / link).is_file()


@each_notebook
def test_holds_its_exercises_from_the_bank(path):
    code = "\n".join(cell.source for cell in read(path).cells if cell.cell_type == "code")
    asked = re.findall(r'kit\.exercise\("(.*?)"', code)
    assert asked == list(dict.fromkeys(re.findall(r'kit\.check\("(.*?)"', code)))
    number = int(path.name[:2])
    assert set(asked) == {one.name for one in bank.exercises().values() if one.notebook == number}


@each_notebook
def test_each_prediction_is_explained_in_a_fold(path):
    texts = [cell.source for cell in read(path).cells if cell.cell_type == "markdown"]
    for text, following in itertools.pairwise(texts):
        if "**Predict:**" in text:
            assert text.splitlines()[-1].startswith("**Predict:**")
            # Without the blank lines, Markdown inside the fold would show as plain text.
            fold = r"<details>\n<summary>.*?</summary>\n\n.*\n\n</details>"
            assert re.fullmatch(fold, following.strip(), re.DOTALL), text


@each_notebook
def test_says_how_to_carry_on_after_a_restart_and_leads_to_the_next(path):
    texts = [cell.source for cell in read(path).cells if cell.cell_type == "markdown"]
    assert any("After a restart" in text for text in texts[:3])
    for following in PATHS[PATHS.index(path) + 1 :][:1]:
        assert any(f"]({following.name})" in text for text in texts[-3:])


@each_notebook
def test_each_widget_has_a_still_picture(path):
    for cell in read(path).cells:
        if cell.cell_type == "code" and re.search(WIDGETS, cell.source):
            kinds = [kind for output in cell.outputs for kind in output.data]
            assert "image/png" in kinds and not any("widget" in kind for kind in kinds)


def test_a_name_chooses_the_notebooks_to_refresh():
    assert notebooks_named([]) == PATHS
    assert notebooks_named(["03", "notebooks/01_measure_usage.ipynb"]) == [PATHS[0], PATHS[2]]
    with pytest.raises(SystemExit, match="99"):
        notebooks_named(["99"])
