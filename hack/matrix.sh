#!/usr/bin/env bash
# matrix.sh ROW...: runs tests on real pods, in a sandbox of its own for each row. The Makefile sets the variables.
# With KEEP=1, the sandbox stays up afterwards.
set -euo pipefail
sandbox=$ROOT/hack/sandbox
conda_env=$ROOT/hack/conda-env.sh

# Each row says how it differs from the stack of make e2e.
row() {
  case $1 in
  oldest)
    kubernetes=1.30.3 kuberay=v1.4.0 ray=2.39.0 helm=3.19
    export WITHOUT_GATEWAY=true # The CRD of TLSRoute does not install on 1.30.
    ;;
  middle)
    kubernetes=1.32.3 kuberay=v1.7.0 ray=2.52.1
    tests='TestStack|TestRayThatTurnsOnTokenMode'
    ;;
  two-nodes)
    tests='TestStack|TestAcrossNodes'
    export SANDBOX_NODES=2
    ;;
  dual-stack)
    export SANDBOX_DUAL_STACK=true SANDBOX_DOMAIN=sandbox.example
    ;;
  redis)
    extras=(redis-server redis-py) tests=TestHeadComesBackWithRedis
    ;;
  tools)
    extras=(jupyterlab tensorboard 'setuptools<81') tests=TestPublishedTools
    "$sandbox/sandbox.sh" prepare chromium firefox-esr
    ;;
  installs)
    tests=TestKustomizeInstall
    ;;
  cert-manager)
    wrapper=("$sandbox/cert-manager.sh") tests=TestInstallsWithCertManager
    ;;
  front-door)
    tests=TestFrontDoors
    "$sandbox/sandbox.sh" prepare chromium
    ;;
  manual)
    wrapper=("$sandbox/reader.sh") tests=TestManual
    "$sandbox/sandbox.sh" prepare chromium curl docker-registry jq
    ;;
  *) echo "There is no row $1." >&2 && exit 2 ;;
  esac
}

run() {
  local kubernetes='' kuberay='' ray='' helm='' extras=() wrapper=() tests=TestStack
  local ray_env=$BIN/env/ray operator=$BIN/kuberay-operator
  row "$1"
  export SANDBOX_IMAGES=$BIN/matrix/images-$1 RAY_VERSION=${ray:-$RAY_VERSION}

  if [[ $kubernetes ]]; then
    export SANDBOX_KUBERNETES=$BIN/env/k8s-$kubernetes
    "$conda_env" "$SANDBOX_KUBERNETES" "kubernetes-server=$kubernetes" "kubernetes-client=$kubernetes" etcd
  fi
  if [[ $ray || ${#extras[@]} -gt 0 ]]; then
    ray_env=$BIN/env/ray-$1
    # Ray's command line fails on click 8.3 before Ray 2.53.
    "$conda_env" "$ray_env" python=3.11 "ray-default=$RAY_VERSION" 'click<8.3' fastapi starlette uvicorn watchfiles "${extras[@]}"
  fi
  if [[ $helm ]]; then
    export HELM=$BIN/env/helm-$helm/bin/helm
    "$conda_env" "$BIN/env/helm-$helm" "kubernetes-helm=$helm"
  fi
  if [[ $kuberay ]]; then
    export KUBERAY_VERSION=$kuberay
    operator=$BIN/matrix/kuberay-$kuberay/ray-operator
    [[ -e $operator ]] || GOBIN=${operator%/*} go install -ldflags '-s -w' "github.com/ray-project/kuberay/ray-operator@$kuberay"
    go mod download "github.com/ray-project/kuberay/ray-operator@$kuberay" # For its manifests, since the sandbox has no way out.
  fi

  "$sandbox/images.sh" stack "$ray_env" "$operator"
  if [[ $1 == middle ]]; then
    "$sandbox/images.sh" ray ray-with-token sandbox.test/ray-with-token:local "$BIN/env/ray" --env RAY_AUTH_MODE=token --env RAY_AUTH_TOKEN=made-up
  fi
  if [[ $1 == front-door ]]; then
    "$sandbox/images.sh" image skipper sandbox.test/skipper:local "$BIN/skipper" --add "$BIN/skipper=/skipper" --user 65532
  fi

  local command=("${wrapper[@]}" "$BIN/e2e-matrix.test" -test.v -test.timeout 40m -test.run "${RUN:-$tests}")
  if [[ ${KEEP:-0} != 0 ]]; then
    "$sandbox/sandbox.sh" up
    "$sandbox/sandbox.sh" enter "${command[@]}"
  else
    "$sandbox/sandbox.sh" with "${command[@]}"
  fi
}

# One row at a time, each in a process of its own, so that a failure stops only that row.
if (($# == 1)); then
  run "$1"
  exit
fi
failed=()
for name in "$@"; do
  echo "=== The row $name"
  "$0" "$name" || failed+=("$name")
done
((${#failed[@]} == 0)) || { echo "These rows failed: ${failed[*]}" >&2; exit 1; }
