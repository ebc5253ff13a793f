import re
import time
from contextlib import suppress

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lesson_kit import mini
from lesson_kit.mini import project as project_module
from lesson_kit.mini import search

SECRET = "hunter2"


def listed(root):
    return [line.split()[0] for line in mini.Tools(root).call("list_files", {}).splitlines()[1:]]


def links(path, target):
    """Make a symbolic link, and say whether this account may."""
    with suppress(OSError):
        path.symlink_to(target, target_is_directory=target.is_dir())
    return [path] if path.is_symlink() else []


def changing(root, **options):
    return mini.Tools(root, lambda name, arguments: True, **options)


def python(tools, code):
    (tools.project.root / "script.py").write_text(code, encoding="utf-8")
    return tools.call("run_command", {"command": "python script.py"})


def assert_out_of_reach(root, path):
    tools = changing(root)
    for name, arguments in [
        ("read_file", {}),
        ("list_files", {}),
        ("search", {"pattern": "."}),
        ("edit_file", {"old": SECRET, "new": "changed"}),
    ]:
        text, failed = tools.attempt(name, {"path": str(path), **arguments})
        assert failed
        assert "outside the project" in text or "ignored or secret" in text
    assert tools.call("search", {"pattern": SECRET}).startswith("0 matching lines in 0 files")


def test_paths_cannot_leave_the_project(project, tmp_path):
    outside = tmp_path / "my projéct-next-door" / "notes.txt"
    outside.parent.mkdir()
    outside.write_text(SECRET, encoding="utf-8")
    root = project({"src/a.py": ""})
    relative = f"../{outside.parent.name}/notes.txt"
    linked = [link / "notes.txt" for link in links(root / "linked", outside.parent)]
    for path in [outside, relative, f"src/../{relative}", *links(root / "a.txt", outside), *linked]:
        assert_out_of_reach(root, path)
    changing(root).call("edit_file", {"path": "linked/new.txt", "old": "", "new": "x"})
    assert list(outside.parent.iterdir()) == [outside]


def test_absolute_paths_and_links_that_stay_inside_can_be_read(project):
    root = project({"a.txt": "hello"})
    for path in [root / "a.txt", "./a.txt", *links(root / "b.txt", root / "a.txt")]:
        assert mini.Tools(root).call("read_file", {"path": str(path)}).endswith("\nhello")


@pytest.mark.parametrize(
    "name",
    [
        ".env",
        ".ENV.local",
        "a/prod.env",
        ".git/config",
        "id_ed25519",
        "tls/server.pem",
        ".env~",
        ".flaskenv",
        ".docker/config.json",
        ".zsh_history",
        "credentials.csv",
        "token.json",
        "api_key.txt",
        "secrets.py",
        "passwords.py",
        "terraform.tfstate.backup",
        "server.key.old",
        "#secrets.yaml#",
        "id_rsa~",
        "a/Secrets/db.txt",
        "passwords.md",
        "serviceAccountKey.json",
        "client_secret_12.json",
        "prod.env.bak",
        "GITHUB_TOKEN",
        "test_secrets.json",
        "secrets.py.orig",
        "token2.json",
        "id_rsa2",
        "keys/production.txt",
        "creds/aws.ini",
        "kube/config",
    ],
)
def test_secret_files_and_links_to_them_are_left_out(project, name):
    root = project({name: SECRET, ".gitignore": "!*"})
    for path in [name, *links(root / "innocent.txt", root / name)]:
        assert_out_of_reach(root, path)
    assert listed(root) == [".gitignore"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ignore_files_at_or_below_the_root_count(project, tmp_path, encoding):
    (tmp_path / ".gitignore").write_text("*", encoding="utf-8")
    hidden = ["a.log", "build/keep.log", "src/local.py", "src/deep/b.log"]
    root = project(
        {
            ".gitignore": "*.log\r\n!\r\nbuild/\r\n!build/keep.log\r\n".encode(encoding),
            "src/.gitignore": "/local.py\n!kept.log",
            "local.py": "",
            "src/kept.log": "",
            **dict.fromkeys(hidden, SECRET),
        }
    )
    assert listed(root) == [".gitignore", "local.py", "src/.gitignore", "src/kept.log"]
    for name in hidden:
        assert_out_of_reach(root, name)


def test_without_approve_nothing_can_change(project):
    tools = mini.Tools(project())
    assert [tool["name"] for tool in tools.definitions] == ["list_files", "read_file", "search"]
    assert "not approve" in tools.call("run_command", {"command": "echo x> made"})
    assert "not approve" in tools.call("edit_file", {"path": "made", "old": "", "new": "x"})
    assert list(project().iterdir()) == []


def test_approve_is_asked_about_each_change_and_only_true_will_do(project):
    answers, asked = [True, False, "no", None], []

    def approve(name, arguments):
        asked.append(arguments["path"])
        return answers.pop(0)

    tools = mini.Tools(project(), approve)
    for name in "abcd":
        tools.call("edit_file", {"path": name, "old": "", "new": "x"})
        tools.call("read_file", {"path": name})
    assert asked == list("abcd")
    assert [file.name for file in project().iterdir()] == ["a"]


@pytest.mark.parametrize("folder", [None, mini.SAMPLE_PROJECT])
def test_the_sample_project_is_changed_only_in_a_scratch_copy(folder):
    tools = changing(folder)
    assert tools.call("edit_file", {"path": "new.py", "old": "", "new": "x"}) == "Created new.py."
    assert not (mini.SAMPLE_PROJECT / "new.py").exists()


def test_commands_do_not_get_the_key(project, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GITHUB_TOKEN", "A_COPY"):
        monkeypatch.setenv(name, SECRET)
    monkeypatch.setenv("HARMLESS", "kept")
    output = python(changing(project()), "import os; print(*os.environ.values())")
    assert "kept" in output and SECRET not in output


def test_a_command_gives_its_exit_code_and_output_with_plain_line_ends(project):
    code = r"import sys; sys.stdout.buffer.write(b'caf\xc3\xa9\r\n\xff\r\n'); sys.exit(3)"
    assert python(changing(project()), code) == "Exit code 3\ncafé\n\ufffd"


def test_a_command_is_stopped_at_its_limit_with_its_children(project):
    tools = changing(project(), seconds_per_command=1)
    output = python(tools, "import os, time; print(os.getpid()); time.sleep(60)")
    assert output.startswith("Error: The command was stopped at its limit of 1 s.")
    pid, deadline = int(output.split()[-1]), time.monotonic() + 5
    while psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_flood_of_output_keeps_its_two_ends(project):
    output = python(changing(project()), "print('first'); print('x' * 20_000_000); print('last')")
    assert len(output) < 201_000
    assert "20,000,0" in output[:100] and "first" in output[:100] and output.endswith("last")


def test_read_file_takes_a_range(project):
    tools = mini.Tools(project({"a.txt": "one\r\ntwo\x0c\r\nthree\r\n".encode("utf-16")}))
    text = tools.call("read_file", {"path": "a.txt", "start_line": 2, "end_line": 99})
    assert text == "a.txt, lines 2 to 3 of 3\ntwo\x0c\nthree"


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("read_file", {}, "path"),
        ("read_file", {"path": "a.txt", "colour": 1}, "colour"),
        ("read_file", {"path": 3}, "path"),
        ("read_file", {"path": "a.txt", "start_line": 0}, "start_line"),
        ("read_file", {"path": "a.txt", "start_line": 9}, "has 2 lines"),
        ("read_file", {"path": "missing"}, "There is no missing"),
        ("read_file", {"path": "."}, "not a file"),
        ("read_file", {"path": "a.bin"}, "not a text file"),
        ("search", {"pattern": "("}, "not a regular expression"),
        ("search", {"pattern": "((a{999}){999}){999}"}, "repeats too many times"),
        ("edit_file", {"path": "a.txt", "old": "same", "new": ""}, "2 times"),
        ("edit_file", {"path": "a.txt", "old": "", "new": ""}, "already exists"),
        ("edit_file", {"path": "a.bin", "old": "x", "new": ""}, "binary"),
        ("__init__", {}, "no tool"),
    ],
)
def test_a_bad_call_names_its_cause(project, name, arguments, cause):
    root = project({"a.txt": "same\nsame\n", "a.bin": b"x\xff\0"})
    text, failed = changing(root).attempt(name, arguments)
    assert failed and text.startswith("Error:") and cause in text
    assert (root / "a.txt").read_bytes() == b"same\nsame\n"


def test_an_edit_keeps_the_files_line_ends_and_byte_order_mark(project):
    root = project({"a.py": "\ufeffone\r\ntwo\r\nthree\r\n"})
    changing(root).call("edit_file", {"path": "a.py", "old": "one\ntwo", "new": "1\n2"})
    changing(root).call("edit_file", {"path": "a.py", "old": "three", "new": "3\n4"})
    assert (root / "a.py").read_bytes().decode() == "\ufeff1\r\n2\r\n3\r\n4\r\n"


def test_search_states_its_total_before_anything_is_cut(project):
    tools = mini.Tools(project({"a.py": "hit hit\n" * 3_000, "b.md": "hit", "c.py": "\n\nhit"}))
    text = tools.call("search", {"pattern": r"^\s*hit", "globs": ["*.py"], "limit": 2})
    assert text.splitlines() == [
        "3,001 matching lines in 2 files; most in a.py (3,000), c.py (1)",
        "a.py:1: hit hit",
        "a.py:2: hit hit",
        "and 2,999 more",
    ]
    assert tools.call("search", {"pattern": r"^\s*hit", "path": "c.py"}).endswith("\nc.py:3: hit")


@pytest.mark.parametrize("pattern", ["^", "^$", r"^\s*a", "[^a]*b", r"a\s+b", "(?i)A$|b b", "a*"])
@given(lines=st.lists(st.text("ab ", max_size=4), min_size=1, max_size=8))
def test_one_pass_finds_the_lines_that_a_search_of_each_would(pattern, lines):
    expected = [number for number, line in enumerate(lines, 1) if re.search(pattern, line)]
    assert search.Matcher(pattern).line_numbers("\n".join(lines) + "\n") == expected


def test_a_runaway_pattern_is_stopped(project, monkeypatch):
    monkeypatch.setattr(search, "SEARCH_SECONDS", 0.1)
    tools = mini.Tools(project({"a.txt": "a" * 100 + "!"}))
    assert "too slow" in tools.call("search", {"pattern": "^(a|aa)+$"})


def test_a_large_folder_is_listed_one_level_deep(project, monkeypatch):
    tools = mini.Tools(project({"README": "hi", **{f"src/{n}.py": "" for n in range(150)}}))
    assert tools.call("list_files", {}) == "151 files\nREADME (2 bytes)\nsrc/ (150 files)"
    assert tools.call("list_files", {"path": "src"}).endswith("and 50 more; search finds them")
    monkeypatch.setattr(project_module, "MAX_FILES", 150)
    assert "over 150 files" in tools.call("list_files", {})


@pytest.mark.parametrize(
    "name",
    [
        "tokenizer.py",
        "tokenizer.json",
        "auth/tokens.py",
        "keyboard.c",
        "monkey.txt",
        "migrations/env.py",
        "environment.yml",
        "tests/test_secrets.py",
        "password_reset.html",
        "secretary.py",
        "auth/README.md",
        "keys/Keypad.vue",
        "credentials/tests.py",
        "AUTHORS",
        ".github/workflows/ci.yml",
    ],
)
def test_ordinary_files_stay_readable(project, name):
    assert mini.Tools(project({name: "fine"})).call("read_file", {"path": name}).endswith("\nfine")


@pytest.mark.parametrize("git", [".git", ".git/HEAD"], ids=["worktree", "clone"])
def test_a_subfolder_follows_the_rules_of_its_repository(project, git):
    hidden = ["a.log", "local.py", "deep/dump.sql", "scratch/b.txt"]
    root = project(
        {
            git: "",
            ".gitignore": "*.log\n/apps/web/local.py\n/main.py\nscratch/",
            "apps/.gitignore": "*.sql\n!kept.log",
            "apps/web/main.py": "",
            "apps/web/kept.log": "",
            **{f"apps/web/{name}": SECRET for name in hidden},
        }
    )
    assert listed(root / "apps/web") == ["kept.log", "main.py"]
    for name in hidden:
        assert_out_of_reach(root / "apps/web", name)


def test_an_ignored_folder_can_be_the_project_and_keeps_the_other_rules(project):
    files = {".git/HEAD": "", ".gitignore": "vendor/\n*.log", "vendor/.gitignore": "*"}
    root = project(files | {"vendor/lib/a.py": "", "vendor/lib/a.log": SECRET})
    assert listed(root / "vendor/lib") == ["a.py"]


def test_long_repeats_side_by_side_are_an_ordinary_pattern(project):
    tools = mini.Tools(project({"sums.txt": f"{'a' * 40} {'b' * 40} {'c' * 64}"}))
    assert tools.call("search", {"pattern": r"\w{40} \w{40} \w{64}"}).startswith("1 matching line")


def test_code_only_skips_strings_and_comments(project):
    tools = mini.Tools(project({"a.py": "# hit\nx = 'hit'\nhit = 1"}))
    assert tools.call("search", {"pattern": "hit", "code_only": True}).endswith(
        "(1)\na.py:3: hit = 1"
    )
