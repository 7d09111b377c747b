#!/usr/bin/env bash
# debian-program.sh PACKAGE PATH: copies one program of a Debian package into BIN. Installing the package would also start its server.
set -euo pipefail
target=$BIN/${2##*/}
[[ ! -x $target ]] || exit 0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
apt-get update -qq
(cd "$work" && apt-get download -qq "$1" && dpkg --extract "$1"_*.deb .)
install -D "$work$2" "$target"
