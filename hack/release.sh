#!/usr/bin/env bash
# release.sh OS/ARCH...: writes the release into dist/. The Makefile sets the variables.
set -euo pipefail
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p dist
: >dist/checksums.txt
cp LICENSE "$stage"
# kubectl runs a program of this name to complete the plugin's arguments.
printf '#!/bin/sh\nexec kubectl-rayguard __complete "$@"\n' >"$stage/kubectl_complete-rayguard"
chmod +x "$stage/kubectl_complete-rayguard"

cat >dist/rayguard.yaml <<MANIFEST
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: rayguard
spec:
  version: v$VERSION
  homepage: https://github.com/rayguard/rayguard
  shortDescription: Reach and audit Ray clusters
  description: |
    Opens the dashboard of a Ray cluster that rayguard protects, runs local
    commands against it, lists the Ray clusters that are open, and migrates
    clusters off the CodeFlare operator.
  platforms:
MANIFEST

for platform in "$@"; do
  os=${platform%/*} arch=${platform#*/}
  archive=rayguard_${VERSION}_${os}_$arch.tar.gz
  echo "Building dist/$archive"
  # shellcheck disable=SC2086
  GOOS=$os GOARCH=$arch go build $RELEASE_FLAGS -ldflags "$LDFLAGS" -o "$stage/" . ./cmd/kubectl-rayguard
  tar -C "$stage" -czf "dist/$archive" LICENSE kubectl-rayguard kubectl_complete-rayguard rayguard
  sum=$(openssl dgst -sha256 -r "dist/$archive" | cut -d ' ' -f 1)
  echo "$sum  $archive" >>dist/checksums.txt
  cat >>dist/rayguard.yaml <<MANIFEST
  - selector:
      matchLabels: {os: $os, arch: $arch}
    uri: $RELEASE_URL/$archive
    sha256: $sum
    bin: kubectl-rayguard
    files:
    - {from: kubectl-rayguard, to: .}
    - {from: LICENSE, to: .}
MANIFEST
done
