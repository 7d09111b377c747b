#!/usr/bin/env bash
# release.sh OS/ARCH...: writes the release into dist/. The Makefile sets the variables.
set -euo pipefail
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p dist
: >dist/checksums.txt

# checksum FILE: lists a file of dist/ in checksums.txt, and prints its sum.
checksum() {
  local sum
  sum=$(openssl dgst -sha256 -r "dist/$1" | cut -d ' ' -f 1)
  echo "$sum  $1" >>dist/checksums.txt
  echo "$sum"
}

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
  sum=$(checksum "$archive")
  sbom=${archive%.tar.gz}.spdx.json
  SYFT_CHECK_FOR_APP_UPDATE=false "$BIN/env/syft/bin/syft" scan --quiet "dir:$stage" --source-name rayguard --source-version "$VERSION" --output "spdx-json=dist/$sbom"
  checksum "$sbom" >/dev/null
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

cp -r charts/rayguard "$stage/chart"
sed "s|^image: .*|image: $IMG|" charts/rayguard/values.yaml >"$stage/chart/values.yaml"
"$BIN/env/helm/bin/helm" package "$stage/chart" --version "$VERSION" --app-version "$VERSION" --destination dist >/dev/null
# A published manifest cannot hold a private key, so this one takes its certificate from cert-manager.
{ "$BIN/kustomize" build config/crd && echo --- && "$BIN/kustomize" build config/with-webhooks/cert-manager; } | sed "s|rayguard-image|$IMG|" >dist/install.yaml
for file in "rayguard-$VERSION.tgz" install.yaml; do checksum "$file" >/dev/null; done
