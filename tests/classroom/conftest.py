import pytest

from lesson_kit.course import study


@pytest.fixture(autouse=True)
def new_kernel(tmp_path, monkeypatch):
    """Each test starts in an empty folder. Calling this forgets what a restart would."""
    monkeypatch.chdir(tmp_path)
    study._desk.cache_clear()
    yield study._desk.cache_clear
    study._desk.cache_clear()
