#!/usr/bin/env bash
# conda-env.sh DIR PACKAGE...: installs packages from conda-forge into DIR, unless exactly those are there.
set -euo pipefail
dir=$1
shift
[[ $(cat "$dir/.packages" 2>/dev/null) == "$*" ]] && exit 0

conda=$(command -v micromamba || command -v mamba || command -v conda) || {
  echo "Install micromamba (or mamba, or conda) and put it on PATH: it fetches $* from conda-forge." >&2
  exit 1
}
echo "Installing $* into $dir"
rm -rf "$dir"
trap '[[ -e $dir/.packages ]] || rm -rf "$dir"' EXIT
"$conda" create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge "$@" >/dev/null
echo "$*" >"$dir/.packages"
