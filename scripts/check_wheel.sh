#!/usr/bin/env bash
# Installs the built wheel as a user would, far from this checkout, and runs the notebooks from it.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
home="$scratch/mön dossier درس"
mkdir "$home"

uv build --quiet --wheel --out-dir "$scratch"
uv venv --quiet "$home/venv"
uv pip install --quiet --python "$home/venv" "$scratch"/*.whl

cd "$home"
unset "${!ANTHROPIC_@}" "${!LESSON_KIT_@}"
# Python reads and writes Latin-1 here unless the code names an encoding.
localedef --inputfile=en_US --charmap=ISO-8859-1 "$scratch/en_US.ISO-8859-1"
export LOCPATH="$scratch" LC_ALL=en_US.ISO-8859-1 PYTHONUTF8=0 HOME="$home"
[ "$(venv/bin/python -c 'import locale; print(locale.getencoding())')" = ISO-8859-1 ]
venv/bin/lesson-kit lab --copy-only
venv/bin/lesson-kit run
venv/bin/jupyter execute lessons/*.ipynb
echo "The wheel's notebooks ran."
