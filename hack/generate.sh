#!/usr/bin/env bash
# Regenerates the OpenAPI definitions and the flag reference. With --check, it changes nothing
# and fails if the definitions are out of date; a unit test checks the flag reference.
set -euo pipefail
cd "$(dirname "$0")/.."

definitions=pkg/api/openapi/zz_generated.openapi.go
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT

# go.mod pins openapi-gen to the k8s.io/kube-openapi that k8s.io/apiserver requires.
go tool openapi-gen --go-header-file /dev/null --report-filename /dev/null \
  --output-dir "$out" --output-file "$(basename $definitions)" --output-pkg "$(go list -m)/$(dirname $definitions)" \
  k8s.io/metrics/pkg/apis/metrics/{v1,v1beta1} k8s.io/apimachinery/pkg/{apis/meta/v1,api/resource,runtime,version} 2>"$out/log" ||
  { cat "$out/log" >&2 && exit 1; }

if [[ ${1:-} == --check ]]; then
  diff -u $definitions "$out/$(basename $definitions)" || { echo "$definitions is out of date: run make generate" >&2 && exit 1; }
else
  cp "$out/$(basename $definitions)" $definitions
  go test ./cmd/holdfast -run TestFlagReference -update
fi
