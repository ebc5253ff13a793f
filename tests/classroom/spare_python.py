"""A throw-away Python, and empty local packages to install into it."""

import ensurepip
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

PIP = next(Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl"), None)


def wheel(name):
    file = Path(f"{name}-1-py3-none-any.whl").resolve()
    with zipfile.ZipFile(file, "w") as archive:
        about = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n"
        archive.writestr(f"{name}-1.dist-info/METADATA", about)
        archive.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{name}-1.dist-info/RECORD", "")
    return str(file)


def cells_that_install():
    """Make `spare/`, show that each command does install there, and return a student's cells."""
    venv.create("spare", symlinks=sys.platform != "win32")
    paths = sysconfig.get_paths("venv", {"base": str(Path("spare").resolve())})
    python = shutil.which("python", path=paths["scripts"])
    Path(paths["purelib"], "pip.pth").write_text(str(PIP), encoding="utf-8")
    commands = [[python, "-m", "pip", "install", "--no-index"]] if PIP else []
    if uv := os.environ.get("UV"):  # which `uv run` sets
        commands.append([uv, "pip", "install", "--no-index", "--no-cache", "--python", python])
    for number, command in enumerate(commands):
        subprocess.run([*command, wheel(f"mine{number}")], check=True, capture_output=True)
    theirs = wheel("theirs")
    return [
        f"import subprocess, sys\nusual, sys.executable = sys.executable, {python!r}",
        f'%pip install --no-index "{theirs}"',
        f"!{python} -m pip uninstall -y mine0",
        *(f"subprocess.run({[*command, theirs]!r})" for command in commands),
        "sys.executable = usual",
    ]


def installed(folder):
    return {path.name.partition("-")[0] for path in folder.glob("spare/**/*.dist-info")}
