#!/usr/bin/env bash
# Installs and removes rayguard with kustomize. The Makefile sets the variables.
set -euo pipefail
namespace=rayguard-system
timeout=300

render() { "$BIN/kustomize" build "$ROOT/config/$1" | sed "s|rayguard-image|$IMG|"; }
apply() { "$KUBECTL" apply --server-side --force-conflicts --field-manager rayguard-deploy -f -; }
serves() { "$KUBECTL" get --raw "/apis/$1" >/dev/null 2>&1; }

# wait_for WHAT COMMAND...
wait_for() {
  local what=$1 deadline=$((SECONDS + timeout)) output
  shift
  echo "Waiting for $what"
  until output=$("$@" 2>&1); do
    ((SECONDS < deadline)) || { echo "Gave up waiting for $what: $output" >&2; exit 1; }
    sleep 1
  done
}

issuer_accepted() {
  "$KUBECTL" create --dry-run=server --namespace default -f - <<<'{"apiVersion": "cert-manager.io/v1", "kind": "Issuer",
    "metadata": {"name": "rayguard-probe"}, "spec": {"selfSigned": {}}}'
}

# The pod webhook fails closed, so a dry run passes only once the API server reaches and trusts it.
webhook_answers() {
  "$KUBECTL" run rayguard-probe --dry-run=server --namespace $namespace --image "$IMG" --labels ray.io/node-type=head --overrides '{"spec": {
    "serviceAccountName": "rayguard-operator", "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
    "containers": [{"name": "probe", "image": "none", "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}]}}'
}

remove_webhooks() { "$KUBECTL" delete --ignore-not-found mutatingwebhookconfiguration/rayguard validatingwebhookconfiguration/rayguard; }
rolled_out() { "$KUBECTL" rollout status --namespace $namespace deployment/rayguard-operator --timeout ${timeout}s; }

case $1 in
install)
  render crd | apply
  wait_for "the CRDs" "$KUBECTL" get rayguardpolicies,rayaccesses
  ;;
uninstall)
  render crd | "$KUBECTL" delete --ignore-not-found -f -
  ;;
deploy)
  remove_webhooks
  render default | apply
  rolled_out
  ;;
deploy-with-webhooks)
  if serves route.openshift.io/v1; then
    overlay=service-ca
  elif serves cert-manager.io/v1; then
    overlay=cert-manager
    wait_for "cert-manager" issuer_accepted
  else
    echo "The webhooks need a certificate. Install cert-manager, or use OLM, or run make deploy to do without TLS." >&2
    exit 1
  fi
  render with-webhooks/$overlay | apply
  rolled_out
  wait_for "the webhooks" webhook_answers
  ;;
undeploy)
  # The webhooks go first: without the operator they would block Ray's pods. The rest of the overlays is in the namespace.
  remove_webhooks
  render default | "$KUBECTL" delete --ignore-not-found -f -
  ;;
esac
