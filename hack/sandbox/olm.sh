#!/usr/bin/env bash
# olm.sh v0|v1 COMMAND...: on the node, starts a registry and that OLM, then runs the command.
set -euo pipefail
source "$(dirname "$0")/env.sh"
shell=(--add "$BIN/shell-root=/" --env PATH=/usr/bin:/bin --user 1001 --arch "$(go env GOARCH)")
export IMAGE_TAG_BASE=$REGISTRY/rayguard OPM_IMG=$REGISTRY/opm:local

need() {
  for program in "$@"; do
    [[ -x $OLM_BIN/$program ]] || { echo "OLM_BIN lacks $program. hack/make/test.mk says what that folder must hold." >&2; exit 1; }
  done
}

start_v0() {
  need olm catalog cpb
  "$BIN/image" --name $REGISTRY/olm:local "${shell[@]}" --add "$OLM_BIN/olm=/bin/olm" --add "$OLM_BIN/catalog=/bin/catalog" --add "$OLM_BIN/cpb=/bin/cpb"
  # bundle-upgrade has no flag for this image.
  ctr --namespace k8s.io images tag sandbox.test/busybox:local "$(grep -aom1 'registry.access.redhat.com/ubi[0-9]*/ubi:[0-9]*\.[0-9]' "$BIN/operator-sdk" | head -n 1)"

  kubectl apply --server-side -f "$(go list -m -f '{{.Dir}}' github.com/operator-framework/api)/crds" >/dev/null
  kubectl apply -f "$HERE/config/olm.yaml" >/dev/null
  kubectl rollout status --namespace olm deployment --timeout 3m
  export RUN_BUNDLE_FLAGS="--index-image $OPM_IMG --decompression-image sandbox.test/busybox:local"
}

# Its two programs run on the node. As on OpenShift, service-ca issues the webhooks' certificate.
start_v1() {
  need service-ca-operator
  "$HERE/service-ca.sh" "$OLM_BIN/service-ca-operator"
  local base cas=$STATE/olm-cas
  base=$(go list -C "$ROOT/hack/tools/olm" -m -f '{{.Dir}}' github.com/operator-framework/operator-controller)/config/base
  kubectl apply --server-side -k "$base/catalogd/crd/standard" >/dev/null
  kubectl apply --server-side -k "$base/operator-controller/crd/standard" >/dev/null
  kubectl wait --for condition=Established crd/cluster{catalogs,extensions}.olm.operatorframework.io >/dev/null
  kubectl create namespace olmv1-system >/dev/null

  # They read their own name from a pod's token. This /run is the sandbox's own.
  kubectl create serviceaccount olm --namespace olmv1-system >/dev/null
  kubectl create token olm --namespace olmv1-system | install -D /dev/stdin /run/secrets/kubernetes.io/serviceaccount/token

  install -D "$STATE/pki/ca.crt" "$cas/ca.crt"
  sign catalogd ca /CN=catalogd IP:127.0.0.1
  local common=(--system-namespace olmv1-system --pull-cas-dir "$cas" --health-probe-bind-address 0)
  daemon "$BIN/catalogd" "${common[@]}" --cache-dir "$STATE/catalogd" --catalogs-server-addr 127.0.0.1:7001 --external-address 127.0.0.1:7001 \
    --webhook-server-port 7002 --tls-cert "$STATE/pki/catalogd.crt" --tls-key "$STATE/pki/catalogd.key" --metrics-bind-address 127.0.0.1:7003
  daemon "$BIN/operator-controller" "${common[@]}" --cache-path "$STATE/operator-controller" --catalogd-cas-dir "$cas" \
    --feature-gates WebhookProviderOpenshiftServiceCA=true
}

start_registry
mkdir "$STATE/configs"
"$BIN/image" --name "$OPM_IMG" "${shell[@]}" --add "$BIN/opm=/bin/opm" --add "$STATE/configs=/configs" --entrypoint /bin/opm \
  --label operators.operatorframework.io.index.configs.v1=/configs
echo "Starting OLM $1"
"start_$1"
"${@:2}"
