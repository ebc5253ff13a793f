"""Every test and every docstring example runs offline, with none of the user's settings."""

import os

import pytest

# Before anything imports the kit, which reads LESSON_KIT_MODEL once.
for variable in [name for name in os.environ if name.startswith(("ANTHROPIC_", "LESSON_KIT_"))]:
    del os.environ[variable]
os.environ["MPLBACKEND"] = "agg"


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    """The whole suite runs on several cores, unless `-n 0` says otherwise."""
    option = config.option
    is_whole = not (option.file_or_dir or option.usepdb or hasattr(config, "workerinput"))
    if is_whole and config.pluginmanager.hasplugin("xdist") and option.numprocesses is None:
        option.numprocesses, option.maxprocesses, option.dist = "logical", 4, "worksteal"
    return (yield)


@pytest.fixture(scope="session", autouse=True)
def empty_home(tmp_path_factory):
    """The SDK also looks for credentials on disk."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        freedesktop = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME")
        for name in (
            "HOME",
            "USERPROFILE",
            "APPDATA",
            "WIN_PD_OVERRIDE_LOCAL_APPDATA",
            *freedesktop,
        ):
            patch.setenv(name, str(home))
        yield home


@pytest.fixture(autouse=True)
def examples_run_in_an_empty_folder(request):
    if isinstance(request.node, pytest.DoctestItem):
        import lesson_kit

        request.getfixturevalue("doctest_namespace")["kit"] = lesson_kit
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
