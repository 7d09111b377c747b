#!/usr/bin/env bash
# olm.sh COMMAND...: on the node, starts a registry and OLM from the programs in OLM_BIN, then runs the command.
set -euo pipefail
source "$(dirname "$0")/env.sh"
shell=(--add "$BIN/shell-root=/" --env PATH=/usr/bin:/bin --user 1001 --arch "$(go env GOARCH)")
for program in olm catalog cpb; do
  [[ -x $OLM_BIN/$program ]] || { echo "OLM_BIN must name a folder with OLM's olm, catalog and cpb; $program is not there." >&2; exit 1; }
done

start_registry

echo "Pushing OLM's images"
mkdir "$STATE/configs"
"$BIN/image" --name $REGISTRY/olm:local "${shell[@]}" --add "$OLM_BIN/olm=/bin/olm" --add "$OLM_BIN/catalog=/bin/catalog" --add "$OLM_BIN/cpb=/bin/cpb"
"$BIN/image" --name $REGISTRY/opm:local "${shell[@]}" --add "$BIN/opm=/bin/opm" --add "$STATE/configs=/configs" --entrypoint /bin/opm \
  --label operators.operatorframework.io.index.configs.v1=/configs
# bundle-upgrade has no flag for this image.
ctr --namespace k8s.io images tag sandbox.test/busybox:local "$(grep -aom1 'registry.access.redhat.com/ubi[0-9]*/ubi:[0-9]*\.[0-9]' "$BIN/operator-sdk" | head -n 1)"

kubectl apply --server-side -f "$(go list -m -f '{{.Dir}}' github.com/operator-framework/api)/crds" >/dev/null
kubectl apply -f "$HERE/config/olm.yaml" >/dev/null
kubectl rollout status --namespace olm deployment --timeout 3m

export IMAGE_TAG_BASE=$REGISTRY/rayguard OPM_IMG=$REGISTRY/opm:local
export RUN_BUNDLE_FLAGS="--index-image $OPM_IMG --decompression-image sandbox.test/busybox:local"
"$@"
