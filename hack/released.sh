#!/usr/bin/env bash
# released.sh COMMIT VERSION: unpacks a release from git history into BIN/released, and builds its programs there.
set -euo pipefail
commit=$1 version=$2 dir=$BIN/released

[[ $(cat "$dir/.commit" 2>/dev/null) != "$commit" ]] || exit 0
git cat-file -e "$commit^{commit}" 2>/dev/null ||
  { echo "The upgrade test needs commit $commit, which this clone lacks. Run: git fetch --unshallow" >&2; exit 1; }
echo "Building release $version"
rm -rf "$dir"
mkdir -p "$dir"
git archive "$commit" | tar -x -C "$dir"
env -u MAKEFLAGS GOFLAGS=-buildvcs=false make --no-print-directory -C "$dir" build BIN="$dir/bin" VERSION="$version"
echo "$commit" >"$dir/.commit"
