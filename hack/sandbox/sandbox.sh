#!/usr/bin/env bash
# A small Kubernetes cluster in namespaces of its own, with no route out. Linux, as root.
#   sandbox.sh prepare          install Debian's packages that are missing
#   sandbox.sh up | down
#   sandbox.sh enter COMMAND    run a command on the node, with KUBECONFIG set
#   sandbox.sh browse [FLAG...] open the home page of make sandbox in Chromium
#   sandbox.sh with COMMAND     up, enter and down; keeps the logs in artifacts/ on failure
set -euo pipefail
source "$(dirname "$0")/env.sh"

prepare() {
  [[ $(uname) == Linux && $EUID == 0 ]] || { echo "The sandbox needs Linux and root. To test another cluster, set KUBECONFIG and IMG." >&2; exit 1; }
  local package missing=()
  for package in busybox-static conntrack containerd containernetworking-plugins iproute2 ipset iptables openssl procps runc wget "$@"; do
    dpkg-query --show --showformat '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  ((${#missing[@]} == 0)) && return
  echo "Installing ${missing[*]}"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# The node gets a child of each of our cgroups, so our limits hold for it and no other cgroup changes.
make_cgroups() {
  local controllers path mount dir file
  while IFS=: read -r _ controllers path; do
    mount=/sys/fs/cgroup/${controllers#name=}
    [[ -n $controllers || ! -d /sys/fs/cgroup/unified ]] || mount=/sys/fs/cgroup/unified
    [[ -d $mount ]] || continue
    # Under cgroup v2 alone, a cgroup with processes cannot hand controllers to a child.
    [[ ! -e /sys/fs/cgroup/cgroup.controllers ]] || path=/
    dir=$mount${path%/}/rayguard-sandbox-$$
    mkdir "$dir"
    echo "$dir" >>"$STATE/cgroups"
    [[ $controllers != cpuset ]] || for file in cpuset.cpus cpuset.mems; do cat "$dir/../$file" >"$dir/$file"; done
  done </proc/self/cgroup
}

node_settled() { [[ -e $STATE/ready ]] || ! node_pid; }

up() {
  ! node_pid >/dev/null || { echo "The sandbox is up already. End it with make sandbox-down." >&2; exit 1; }
  down
  mkdir -p "$LOGS"
  make_cgroups
  echo "Starting the sandbox"
  # Read here, so that the node is the only child that the subshell ever has.
  local settings
  mapfile -t settings < <(env | grep ^SANDBOX_)
  (
    while read -r dir; do echo $BASHPID >"$dir/cgroup.procs"; done <"$STATE/cgroups"
    exec setsid env -i PATH="$PATH" BIN="$BIN" HOME="$STATE" "${settings[@]}" \
      unshare --net --mount --uts --ipc --cgroup --pid --fork --kill-child --mount-proc --propagation private bash "$HERE/node.sh"
  ) </dev/null >"$LOGS/node.log" 2>&1 &
  local parent=$!
  disown
  wait_for 10 pgrep --parent $parent
  pgrep --parent $parent >"$STATE/node.pid"
  wait_for 600 node_settled
  [[ -e $STATE/ready ]] || { tail -n 20 "$LOGS/node.log" >&2; return 1; }
}

remove_cgroup() { [[ ! -d $1 ]] || find "$1" -depth -type d -exec rmdir {} +; }

close_browser() {
  local pid
  pid=$(cat "$STATE/browser.pid" 2>/dev/null) && grep -qzF "$STATE/chromium" "/proc/$pid/cmdline" 2>/dev/null || return 0
  kill "$pid"
  wait_for 30 test ! -e "/proc/$pid/ns/net"
}

# Every pod, mount, link and firewall rule ends with the node's first process.
down() {
  local pid dir
  close_browser
  if pid=$(node_pid); then
    kill -KILL "$pid"
    wait_for 120 test ! -e "/proc/$pid/ns/net"
  fi
  [[ ! -e $STATE/cgroups ]] || while read -r dir; do wait_for 60 remove_cgroup "$dir"; done <"$STATE/cgroups"
  rm -rf --one-file-system "$STATE"
}

running_node() { node_pid || { echo "The sandbox is not up. Start it with make sandbox." >&2; exit 1; }; }

enter() {
  local pid
  pid=$(running_node)
  nsenter --target "$pid" --net --mount --pid --uts --ipc env --chdir "$PWD" \
    KUBECONFIG="$STATE/admin.kubeconfig" KUBECACHEDIR="$STATE/kubectl" SSL_CERT_FILE="$STATE/pki/ca.crt" \
    PATH="$PATH:$BIN:$BIN/env/ray/bin" POLICY_CONTROLLER_PID_FILE="$STATE/netpol.pid" "$@"
}

# Chromium joins only the sandbox's network, so that it still finds the display.
browse() {
  local pid home
  pid=$(running_node)
  home=$(enter kubectl get rayguardpolicy default -o 'jsonpath={.status.homeURL}')
  echo $$ >"$STATE/browser.pid"
  exec nsenter --target "$pid" --net "${CHROMIUM:-chromium}" --no-sandbox --test-type --user-data-dir="$STATE/chromium" \
    --no-first-run --disable-background-networking --disable-component-update --no-proxy-server --ignore-certificate-errors \
    --host-resolver-rules="MAP *.ray.example.com $LOAD_BALANCER_IP, MAP id.example.com $INTERNET_IP, MAP * ~NOTFOUND" "$@" "$home"
}

finish() {
  local status=$?
  trap '' INT TERM
  if ((status != 0)); then
    mkdir -p "$ROOT/artifacts/sandbox"
    cp -r "$LOGS/." "$STATE/var/log/pods" "$ROOT/artifacts/sandbox/" 2>/dev/null || true
    echo "The logs are in artifacts/." >&2
  fi
  down
  exit $status
}

with() {
  ! node_pid >/dev/null || { echo "The sandbox is up already. End it with make sandbox-down." >&2; exit 1; }
  rm -rf "$ROOT/artifacts/sandbox"
  trap finish EXIT
  trap 'exit 130' INT TERM HUP
  up
  # In the background, so that a signal is handled at once and not after the command.
  enter "$@" &
  wait $!
}

case ${1:-} in
prepare | up | down | enter | browse | with) "$@" ;;
*) sed -n '2,7s/^# //p' "$0" >&2 && exit 2 ;;
esac
