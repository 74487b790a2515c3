name: Check

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # for the latest release
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v3 # hack/tool.sh fetches the rest with it
      - run: sudo apt-get update && sudo apt-get install --yes prometheus # it brings promtool
      - run: make test lint verify verify-deploy

  # .ci/run does this with hack/real-node, which needs cgroup v1. These runners have v2, so kind takes its place.
  real-kubelet:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # for the latest release
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v3
      - uses: helm/kind-action@v1
        with:
          install_only: true
      - run: .ci/kind

  vulnerabilities:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - run: go run golang.org/x/vuln/cmd/govulncheck@latest ./cmd/...
