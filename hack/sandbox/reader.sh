#!/usr/bin/env bash
# reader.sh COMMAND...: on the node, provides what the manual expects its reader to have, then runs the command.
set -euo pipefail
source "$(dirname "$0")/env.sh"

start_registry
for tag in 2.54.0 2.54.0-py311; do
  ctr --namespace k8s.io images tag --force "$RAY_IMAGE" "docker.io/rayproject/ray:$tag" >/dev/null
done
sign wildcard ca /CN=wildcard 'DNS:*.ray.example.com'
sign provider ca /CN=provider DNS:id.example.com
ip route replace "$LOAD_BALANCER_IP" dev node

REGISTRY=$REGISTRY "$@"
