#!/usr/bin/env bash
# Runs every scorecard test as a pod, in a namespace that it removes again. SCORECARD_FLAGS go to operator-sdk.
set -euo pipefail
kubectl=${KUBECTL:-kubectl}
setup=$ROOT/tests/scorecard/rbac.yaml

bundle=$(mktemp -d)
trap 'rm -rf "$bundle"; "$kubectl" delete --ignore-not-found -f "$setup" >&2' EXIT
"$kubectl" apply -f "$setup" >&2

cp -r "$ROOT/bundle/." "$bundle"
if [[ -n ${SCORECARD_IMG:-} ]]; then
  sed "/- \/rayguard-scorecard/,/image:/s|image:.*|image: $SCORECARD_IMG|" "$ROOT/bundle/tests/scorecard/config.yaml" >"$bundle/tests/scorecard/config.yaml"
fi
# shellcheck disable=SC2086
"$BIN/operator-sdk" scorecard "$bundle" --namespace rayguard-scorecard --service-account scorecard --pod-security restricted \
  --wait-time 5m ${SCORECARD_FLAGS:-}
