#!/usr/bin/env bash
# Installs the programs as a user would, outside the checkout, and runs them.
set -euo pipefail
away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT
samples=$ROOT/internal/plugin/migrate/testdata

works() {
  "$1/rayguard" version
  "$1/kubectl-rayguard" migrate -f - <"$samples/injected.yaml" 2>/dev/null | diff - "$samples/stripped.yaml"
}

cd "$ROOT/dist"
sha256sum --check checksums.txt
read -r sum archive <checksums.txt
grep -q "sha256: $sum" rayguard.yaml
grep -q '"name": *"sigs.k8s.io/controller-runtime"' "${archive%.tar.gz}.spdx.json"
"$BIN/env/helm/bin/helm" template "rayguard-$VERSION.tgz" --kube-version 1.30.0 --set webhooks.certificate=cert-manager --include-crds --no-hooks >"$away/chart.yaml"
for manifest in install.yaml "$away/chart.yaml"; do grep -qF "image: $IMG" "$manifest"; done
# But for the Namespace, both install the same kinds. The only hook runs at uninstall.
diff <(grep '^kind:' install.yaml | grep -v Namespace | sort) <(grep '^kind:' "$away/chart.yaml" | sort)
cd "$away"
mkdir archive
tar -C archive -xzf "$ROOT/dist/$archive"
works archive
[[ $(archive/rayguard version) == "v$VERSION" ]]
PATH=$away/archive:$PATH kubectl_complete-rayguard sta 2>/dev/null | grep -q ^status

git clone --quiet "file://$ROOT" clone
GOBIN=$away/installed go install -C clone . ./cmd/kubectl-rayguard
rm -rf clone
works installed
echo "Both programs run, from the archive and from git."
