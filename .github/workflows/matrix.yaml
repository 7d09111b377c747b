# Runs rayguard on the other stacks that it supports. The rows have been run by hand, but this workflow has not.
name: matrix
on:
  schedule:
  - cron: 17 3 * * 1
  workflow_dispatch:
permissions:
  contents: read
jobs:
  row:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        row: [oldest, middle, two-nodes, dual-stack, redis, installs]
    steps:
    - uses: actions/checkout@v4
    - uses: actions/setup-go@v5
      with:
        go-version-file: go.mod
    - uses: mamba-org/setup-micromamba@v2
    - run: sudo --preserve-env env PATH="$PATH" make test-matrix ROWS=${{ matrix.row }}
    - if: matrix.row == 'oldest'
      run: sudo --preserve-env env PATH="$PATH" make test-oldest-kuberay RUN=.
    - uses: actions/upload-artifact@v4
      if: failure()
      with:
        name: logs-${{ matrix.row }}
        path: artifacts/
