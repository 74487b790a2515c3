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
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v3
      - uses: helm/kind-action@v1
        with:
          cluster_name: kind
      - run: make image-archive ENGINE=docker
      - run: |
          node="docker exec -i kind-control-plane" pod=/etc/kubernetes/manifests/static.yaml
          make test-cluster KUBECONFIG="$HOME/.kube/config" KUBELET_FLAGS=--kubelet-insecure-tls \
            BUSYBOX_IMAGE=busybox:1.37 LOAD_IMAGE="kind load image-archive" \
            FREEZE_RUNTIME="$node pkill -STOP -x containerd" THAW_RUNTIME="$node pkill -CONT -x containerd" \
            ADD_STATIC_POD="$node tee $pod" REMOVE_STATIC_POD="$node rm $pod"

  vulnerabilities:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - run: go run golang.org/x/vuln/cmd/govulncheck@latest ./cmd/...
