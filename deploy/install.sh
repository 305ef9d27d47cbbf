#!/bin/sh
# Installs or upgrades this checkout, with the `site` extra, in a virtual environment.
#
# onnxruntime and onnxruntime-gpu are one module under two names, and overwrite each other's files. An extra can add a
# dependency but not take one away, so the choice is made here, and at no moment are both installed.
set -eu
case "$#:${2:-}" in
    2:cpu | 2:gpu) ;;
    *) echo "usage: $0 FOLDER cpu|gpu" >&2 && exit 2 ;;
esac
folder=$1
checkout=$(cd "$(dirname "$0")/.." && pwd)
pip() { "$folder/bin/python" -m pip --disable-pip-version-check "$@"; }

[ -x "$folder/bin/pip" ] || "${PYTHON:-python3}" -m venv "$folder"
pip uninstall --quiet --quiet --yes onnxruntime onnxruntime-gpu
pip install "${checkout}[site]"
if [ "$2" = gpu ]; then
    pip uninstall --yes onnxruntime
    pip install 'onnxruntime-gpu[cuda,cudnn]>=1.21'
fi
