from lesson_kit.files import NOTEBOOKS
from lesson_kit.workspace import copy_notebooks


def publish(folder, text):
    folder.mkdir(exist_ok=True)
    for name in ("01.ipynb", "02.ipynb"):
        (folder / name).write_text(f"{name} {text}", encoding="utf-8")
    return folder


def test_an_update_reaches_only_unchanged_notebooks(tmp_path):
    mine = tmp_path / "mine"
    changed, untouched = copy_notebooks(mine, publish(tmp_path / "course", "old"))
    changed.write_text("my notes", encoding="utf-8")
    copy_notebooks(mine, publish(tmp_path / "course", "new"))
    assert changed.read_text(encoding="utf-8") == "my notes"
    assert untouched.read_text(encoding="utf-8") == "02.ipynb new"


def test_a_notebook_that_was_there_first_is_kept(tmp_path):
    mine = publish(tmp_path / "mine", "mine")
    first, _ = copy_notebooks(mine, publish(tmp_path / "course", "new"))
    assert first.read_text(encoding="utf-8") == "01.ipynb mine"


def test_lab_inside_its_own_folder_makes_no_second_copy(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("lab", "--copy-only").code == 0
    monkeypatch.chdir("lessons")
    assert cli("lab", "--copy-only").code == 0
    copies = sorted(path.name for path in tmp_path.rglob("*.ipynb"))
    assert copies == sorted(path.name for path in NOTEBOOKS.glob("*.ipynb"))
    assert copies
