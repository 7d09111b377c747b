#!/usr/bin/env bash
# openshift.sh COMMAND...: on the node, starts OpenShift's router and service-ca from the programs in OPENSHIFT_BIN, then runs the command.
set -euo pipefail
source "$(dirname "$0")/env.sh"
for file in openshift-router service-ca-operator haproxy/reload-haproxy; do
  [[ -e $OPENSHIFT_BIN/$file ]] || { echo "OPENSHIFT_BIN lacks $file. hack/make/test.mk says what that folder must hold." >&2; exit 1; }
done
export SHARD_LABEL=shard=internal SHARD_DOMAIN=shard.rayguard.test HOSTS_FILE=/etc/hosts
domain=apps.rayguard.test root=$STATE/router pki=$STATE/pki

echo "Building the image of the router"
mkdir -p "$root"/var/lib/haproxy/{router/{certs,cacerts,allowlists},conf/.tmp,run,bin,log,mtls}
cp -r "$OPENSHIFT_BIN/haproxy/." "$root/var/lib/haproxy/"
touch "$root"/var/lib/haproxy/conf/{{os_http_be,os_edge_reencrypt_be,os_tcp_be,os_sni_passthrough,os_route_http_redirect,cert_config,os_wildcard_domain}.map,haproxy.config}
sed -i 's/ no-alpn//' "$root/var/lib/haproxy/conf/haproxy-config.template" # Debian's HAProxy is older than that keyword.
haproxy=$BIN/haproxy
install -D "$haproxy" "$root/usr/sbin/haproxy"
install -D "$(command -v curl)" "$root/usr/bin/curl"
for library in $(ldd "$haproxy" "$root/usr/bin/curl" | grep -o '=> /[^ ]*' | cut -c 4- | sort -u); do install -D "$library" "$root$library"; done
"$BIN/image" --layout "$STATE/openshift" --name sandbox.test/openshift:local --arch "$(go env GOARCH)" --env PATH=/usr/bin:/bin --env HOME=/tmp \
  --add "$BIN/shell-root=/" --add "$root=/" --add "$OPENSHIFT_BIN/openshift-router=/openshift-router"
"$HERE/images.sh" load "$STATE/openshift"

api=$(go list -m -f '{{.Dir}}' github.com/openshift/api)
kubectl apply --server-side -f "$api/route/v1/zz_generated.crd-manifests/routes.crd.yaml" \
  -f "$api/config/v1/zz_generated.crd-manifests/0000_10_config-operator_01_ingresses-Default.crd.yaml" >/dev/null
kubectl wait --for condition=Established crd/routes.route.openshift.io crd/ingresses.config.openshift.io >/dev/null
kubectl apply -f "$HERE/config/openshift.yaml" >/dev/null

sign ingress-ca "" /CN=ingress-ca
sign wildcard ingress-ca /CN=router "DNS:*.$domain,DNS:*.$SHARD_DOMAIN"
"$HERE/service-ca.sh" "$OPENSHIFT_BIN/service-ca-operator"
cat "$pki/wildcard.crt" "$pki/wildcard.key" >"$pki/wildcard.pem"
{
  kubectl create secret generic router -n openshift-ingress --from-file "$pki/wildcard.pem" --from-file "$pki/service-ca.crt"
  kubectl create configmap default-ingress-cert -n openshift-config-managed --from-file "ca-bundle.crt=$pki/ingress-ca.crt"
} >/dev/null
kubectl rollout status --namespace openshift-ingress deployment --timeout 3m
"$@"
