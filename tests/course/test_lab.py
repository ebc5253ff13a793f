import json
import os
import re
import subprocess
import sys

from lesson_kit.cli import lab
from lesson_kit.core.files import NOTEBOOKS


def test_every_subfolder_of_a_clone_has_the_same_lessons(tmp_path, monkeypatch):
    monkeypatch.setattr(lab, "NOTEBOOKS", tmp_path / "notebooks")
    (tmp_path / "docs" / "deep").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "docs" / "deep")
    assert lab.default_folder() == tmp_path / "lessons"


def test_lab_inside_its_own_folder_makes_no_second_copy(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("lab", "--copy-only").code == 0
    monkeypatch.chdir("lessons")
    assert cli("lab", "--copy-only").code == 0
    copies = sorted(path.name for path in tmp_path.rglob("*.ipynb"))
    assert copies == sorted(path.name for path in NOTEBOOKS.glob("*.ipynb"))


def test_lab_opens_on_the_first_notebook_and_stays_offline(tmp_path, chromium, network_guard):
    from playwright.sync_api import expect, sync_playwright

    runtime = tmp_path / "runtime"
    environment = os.environ | network_guard.variables | {"JUPYTER_RUNTIME_DIR": str(runtime)}
    environment["PATH"] = os.defpath  # as when the kit's environment has not been activated
    command = [sys.executable, "-m", "lesson_kit", "lab", "--no-browser", "--port=0"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE) as server:
        try:
            assert any(b"To access the server" in line for line in server.stderr)
            about = json.loads(next(runtime.glob("jpserver-*.json")).read_bytes())
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(executable_path=chromium).new_page()
                page.goto(f"{about['url']}?token={about['token']}")
                title = page.locator(".jp-Notebook h1")
                expect(title).to_have_text(re.compile(r"1\. Measure usage"), timeout=90_000)
                page.locator(".lm-MenuBar").get_by_text("File").click()
                page.locator(".lm-Menu").get_by_text("New", exact=True).click()
                page.locator(".lm-Menu").get_by_text("Terminal", exact=True).click()
                expect(page.locator(".xterm-helper-textarea")).to_be_focused(timeout=60_000)
                page.wait_for_timeout(2000)  # the terminal drops keys until its socket is open
                page.keyboard.type("lesson-kit --help > help.tmp && mv help.tmp help.txt\n")
                for _ in range(120):
                    if not (tmp_path / "lessons" / "help.txt").exists():
                        page.wait_for_timeout(250)
                assert b"estimate" in (tmp_path / "lessons" / "help.txt").read_bytes()
        finally:
            server.terminate()
            server.communicate()
    assert network_guard.attempts() == []
