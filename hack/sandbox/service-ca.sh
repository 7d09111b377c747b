#!/usr/bin/env bash
# service-ca.sh PROGRAM: on the node, starts OpenShift's service-ca with the CA pki/service-ca.crt, which it makes.
set -euo pipefail
source "$(dirname "$0")/env.sh"
pki=$STATE/pki

"$BIN/image" --layout "$STATE/service-ca" --name sandbox.test/service-ca:local --arch "$(go env GOARCH)" --env HOME=/tmp \
  --add "$BIN/shell-root=/" --add "$1=/service-ca-operator"
"$HERE/images.sh" load "$STATE/service-ca"

openssl req -x509 -newkey rsa:2048 -noenc -days 30 -subj /CN=service-ca -keyout "$pki/service-ca.key" -out "$pki/service-ca.crt" 2>>"$LOGS/openssl.log"
kubectl apply -f "$HERE/config/service-ca.yaml" >/dev/null
kubectl create secret generic signer -n openshift-service-ca --from-file "tls.crt=$pki/service-ca.crt" --from-file "tls.key=$pki/service-ca.key" \
  --from-file "ca-bundle.crt=$pki/service-ca.crt" >/dev/null
kubectl rollout status --namespace openshift-service-ca deployment --timeout 3m
