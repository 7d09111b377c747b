# What each of the sandbox's nodes runs. Sourced in the node's folder.
# shellcheck shell=bash

# start_node ADDRESSES KUBELET_FLAGS...
start_node() {
  local addresses=$1
  shift
  configure containerd.toml
  configure cni/pods.conflist
  configure kubelet.yaml
  SSL_CERT_FILE=$STATE/pki/ca.crt daemon containerd --config containerd.toml
  wait_for 60 ctr version
  "$HERE/images.sh" load "$IMAGES"/*

  daemon kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --node-ip "$addresses" "$@"
  daemon kube-proxy --kubeconfig "$KUBECONFIG" --proxy-mode iptables --cluster-cidr "$(families "$ALL_PODS_CIDR" "$POD_CIDR6")" \
    --conntrack-max-per-core 0 --oom-score-adj 0
  wait_for 120 kubectl wait --for condition=Ready "node/$(hostname)"
  PATH=$HERE/netpol-path:$PATH daemon "$BIN/netpol" "$KUBECONFIG" "$(families "$SERVICE_CIDR" "$SERVICE_CIDR6")"
  echo $! >netpol.pid
}
