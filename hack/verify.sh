#!/usr/bin/env bash
# Generates everything again, and fails if that changes a file.
set -euo pipefail
snapshot() { git ls-files --cached --others --exclude-standard -z | xargs -0 cksum 2>/dev/null | sort -k 3 || true; }

before=$(snapshot)
go mod tidy
make --no-print-directory generate bundle chart docs
if ! changes=$(diff <(echo "$before") <(snapshot)); then
  echo "These files were stale, and have been generated again. Commit them:" >&2
  awk '/^[<>]/ {print "  " $4}' <<<"$changes" | sort -u >&2
  exit 1
fi
