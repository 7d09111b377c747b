#!/usr/bin/env bash
# cert-manager.sh COMMAND...: on the node, starts cert-manager from the programs in CERT_MANAGER_BIN, then runs the command.
set -euo pipefail
source "$(dirname "$0")/env.sh"
for file in controller cainjector crds; do
  [[ -e $CERT_MANAGER_BIN/$file ]] || { echo "CERT_MANAGER_BIN lacks $file. hack/make/test.mk says what that folder must hold." >&2; exit 1; }
done

kubectl apply --server-side -f "$CERT_MANAGER_BIN/crds" >/dev/null
kubectl wait --for condition=Established -f "$CERT_MANAGER_BIN/crds" >/dev/null
daemon "$CERT_MANAGER_BIN/controller" --kubeconfig "$KUBECONFIG" --leader-elect=false
daemon "$CERT_MANAGER_BIN/cainjector" --leader-elect=false --metrics-listen-address=0
"$@"
