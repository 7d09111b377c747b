# Sourced by the sandbox's scripts. The Makefile sets ROOT and BIN.
# shellcheck shell=bash disable=SC2034
HERE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
export ROOT=${ROOT:-$(cd "$HERE/../.." && pwd)}
export BIN=${BIN:-$ROOT/bin}
# Two sandboxes can run at once, if each has its own folder.
export SANDBOX_STATE=${SANDBOX_STATE:-$BIN/sandbox}
STATE=$SANDBOX_STATE
LOGS=$STATE/logs

# A row of the matrix changes these.
export SANDBOX_KUBERNETES=${SANDBOX_KUBERNETES:-$BIN/env/k8s}
export SANDBOX_IMAGES=${SANDBOX_IMAGES:-$BIN/images}
export SANDBOX_DOMAIN=${SANDBOX_DOMAIN:-cluster.local}
export SANDBOX_NODES=${SANDBOX_NODES:-1}
export SANDBOX_DUAL_STACK=${SANDBOX_DUAL_STACK:-false}
IMAGES=$SANDBOX_IMAGES
export PATH=$SANDBOX_KUBERNETES/bin:$PATH:/usr/sbin:/sbin

# These addresses exist only inside the sandbox's network namespace.
NODE_IP=10.250.0.1
SERVICE_CIDR=10.96.0.0/16
POD_CIDR=10.244.0.0/24
ALL_PODS_CIDR=10.244.0.0/16
SECOND_NODE_IP=10.250.0.2
SECOND_POD_CIDR=10.244.1.0/24
NODE_IP6=fd00:250::1
SERVICE_CIDR6=fd00:96::/112
POD_CIDR6=fd00:244::/64
DNS_IP=10.96.0.10
# The node has this one too, so that its API server can stand for a server on the internet.
INTERNET_IP=203.0.113.10
# The address that a cloud would give the tutorial's load balancer.
export LOAD_BALANCER_IP=203.0.113.20
REGISTRY=registry.sandbox.test:5000

# wait_for SECONDS COMMAND...
wait_for() {
  local deadline=$((SECONDS + $1))
  shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || { echo "Gave up waiting for: $*" >&2; return 1; }
    sleep 0.2
  done
}

# Prints the ID of the node's first process, if this checkout's sandbox is up.
node_pid() {
  local pid
  pid=$(cat "$STATE/node.pid" 2>/dev/null) && grep -qzxF "$HERE/node.sh" "/proc/$pid/cmdline" 2>/dev/null && echo "$pid"
}

# sign NAME CA SUBJECT [ALT_NAMES]: makes pki/NAME.crt and pki/NAME.key. With CA empty, it signs itself.
sign() {
  local pki=$STATE/pki signer=()
  [[ -z $2 ]] || signer=(-CA "$pki/$2.crt" -CAkey "$pki/$2.key" -addext basicConstraints=CA:FALSE)
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 30 -subj "$3" "${signer[@]}" \
    ${4:+-addext "subjectAltName=$4"} -keyout "$pki/$1.key" -out "$pki/$1.crt" 2>>"$LOGS/openssl.log"
}

# families IPV4 IPV6: prints the first, or both with a comma under dual stack.
families() { if $SANDBOX_DUAL_STACK; then echo "$1,$2"; else echo "$1"; fi; }

# configure FILE: copies a file from config/ into this node's folder, filling in the addresses above.
configure() {
  local dir=${NODE_DIR:-$STATE} ranges
  ranges=$(families "[{\"subnet\": \"$POD_CIDR\"}]" "[{\"subnet\": \"$POD_CIDR6\"}]")
  sed -e "s|@STATE@|$STATE|g; s|@NODE_DIR@|$dir|g; s|@NODE_IP@|$NODE_IP|g; s|@POD_RANGES@|$ranges|g" \
    -e "s|@INTERNET_IP@|$INTERNET_IP|g; s|@LOAD_BALANCER_IP@|$LOAD_BALANCER_IP|g" \
    -e "s|@DNS_IP@|$DNS_IP|g; s|@DOMAIN@|$SANDBOX_DOMAIN|g" "$HERE/config/$1" >"$dir/$1"
}

daemon() { "$@" >"$LOGS/$(hostname)-$(basename "$1").log" 2>&1 & }

start_registry() {
  sign registry ca /CN=registry "DNS:${REGISTRY%:*}"
  configure registry.yaml
  daemon docker-registry serve "$STATE/registry.yaml"
  wait_for 30 bash -c "</dev/tcp/$NODE_IP/${REGISTRY#*:}"
}
