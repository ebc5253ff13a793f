import ast
import inspect
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import lesson_kit as kit
from lesson_kit.cli import COMMANDS

PACKAGE = Path(kit.__file__).parent
ROOT = Path(__file__).parents[2]
KIT = [
    "core",
    "counting",
    "stream",
    "offline",
    "recorder",
    "analysis",
    "mini",
    "recordings",
    "views",
]
# Lowest first. A module imports only what comes before it.
ORDER = [*KIT, "course", "classroom", "extras", "flood", "loading", "cli", "__main__"]
HEAVY = ("anthropic", "pandas", "matplotlib", "ipywidgets", "genai_prices", "ctok")


def imports():
    """For each import in the package: the part that it stands in, and the dotted name, split."""
    for file in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        own = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_bytes())) if own != "data" else ():
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    yield own, f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")


def test_imports_run_one_way_but_for_the_display_hook():
    upward = {
        (own, parts[0])
        for own, (package, *parts) in imports()
        if package == "lesson_kit" and parts and parts[0] in ORDER[ORDER.index(own) + 1 :]
    }
    assert upward == {("core", "views")}


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    listed = [*project["dependencies"], *project["optional-dependencies"]["classroom"]]
    declared = {re.match(r"[\w-]+", line)[0] for line in listed}
    libraries = {name[0] for _, name in imports()} - {"lesson_kit", *sys.stdlib_module_names}
    providers = packages_distributions()
    needed = {providers[name][0].lower().replace("_", "-") for name in libraries}
    assert needed - declared == set()


def heavy_modules_after(code):
    report = f"import sys; print([name for name in {HEAVY} if name in sys.modules])"
    printed = subprocess.check_output([sys.executable, "-c", f"{code}\n{report}"])
    return ast.literal_eval(printed.splitlines()[-1].decode())


def test_importing_the_kit_loads_nothing_heavy():
    assert heavy_modules_after("import lesson_kit; from lesson_kit import mini") == []


def test_help_loads_nothing_heavy():
    code = "from lesson_kit.cli import build_app; build_app([])(['--help'], standalone_mode=False)"
    assert heavy_modules_after(code) == []


def test_every_public_name_is_there_and_in_the_manual():
    docs = ROOT / "docs"
    manual = "".join((docs / page).read_text(encoding="utf-8") for page in ("kit.md", "course.md"))
    for name in kit.__all__:
        assert getattr(kit, name) is not None
        assert f"kit.{name}" in manual


def test_mypy_catches_a_misspelt_name_and_a_wrong_type(tmp_path):
    mypy = pytest.importorskip("mypy.api", reason="mypy is in the dependency group `checks`")
    program = 'import lesson_kit as kit\nkit.estimat()\nkit.estimate(turns="x")\nkit.estimate()'
    errors = re.findall(r":(\d): error.*\[(.*)\]", mypy.run(["--config-file=", "-c", program])[0])
    assert errors == [("2", "attr-defined"), ("3", "arg-type")]


def test_every_public_function_has_an_example():
    public = [*(getattr(kit, name) for name in kit.__all__), *vars(kit.plot).values()]
    for module in (kit.mini, kit.flood):
        public += [getattr(module, name) for name in module.__all__]
    functions = filter(inspect.isfunction, public)
    assert [one.__name__ for one in functions if ">>>" not in (one.__doc__ or "")] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_with_an_example(cli, command):
    assert f"Example: lesson-kit {command}" in " ".join(cli(command, "--help").out.split())


def test_the_manuals_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        links = re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
        for file, anchor in links:
            target = page.parent / file if file else page
            assert target.is_file(), (page.name, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
                assert anchor in slugs, (page.name, anchor)
