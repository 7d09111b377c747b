# Runs the e2e suite on kind. This workflow has not been run yet: .ci/run, which uses the sandbox, is what gates changes.
name: e2e on kind
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  e2e:
    runs-on: ubuntu-latest
    timeout-minutes: 75
    env:
      IMG: rayguard:e2e
      RELEASED_IMG: rayguard:released
      SCORECARD_IMG: rayguard-scorecard:e2e
      KUBECONFIG: /tmp/kind.kubeconfig
      INTERNET_ADDRESS: 203.0.113.10:6443
    steps:
    - uses: actions/checkout@v4
      with:
        fetch-depth: 0 # The upgrade test builds the last release.
    - uses: actions/setup-go@v5
      with:
        go-version-file: go.mod
    - uses: mamba-org/setup-micromamba@v2
    # kind's own network plugin enforces NetworkPolicies.
    - uses: helm/kind-action@v1
      with:
        cluster_name: e2e
        kubeconfig: /tmp/kind.kubeconfig
    - run: make docker-build scorecard-build released
    - run: make -C bin/released docker-build IMG="$RELEASED_IMG"
    - run: kind load docker-image --name e2e "$IMG" "$RELEASED_IMG" "$SCORECARD_IMG"
    # The API server stands for a server on the internet at this address.
    - run: docker exec e2e-control-plane ip address add 203.0.113.10/32 dev lo
    - run: make e2e
    - uses: actions/upload-artifact@v4
      if: failure()
      with:
        name: logs
        path: artifacts/
