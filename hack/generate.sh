#!/usr/bin/env bash
# Regenerates the OpenAPI definitions, the flag reference and the tables of causes.
# With --check, it changes nothing and fails if any of them is out of date.
set -euo pipefail
cd "$(dirname "$0")/.."

definitions=pkg/api/openapi/zz_generated.openapi.go
references=(./pkg/cmd ./pkg/apis/holdfast -run 'Test(Flag|Cause)Reference')
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT

# go.mod pins openapi-gen to the k8s.io/kube-openapi that k8s.io/apiserver requires.
go tool openapi-gen --go-header-file /dev/null --report-filename /dev/null \
  --output-dir "$out" --output-file "$(basename $definitions)" --output-pkg "$(go list -m)/$(dirname $definitions)" \
  k8s.io/metrics/pkg/apis/metrics/{v1,v1beta1} k8s.io/apimachinery/pkg/{apis/meta/v1,api/resource,runtime,version} 2>"$out/log" ||
  { cat "$out/log" >&2 && exit 1; }

if [[ ${1:-} == --check ]]; then
  diff -u $definitions "$out/$(basename $definitions)" || { echo "$definitions is out of date: run make generate" >&2 && exit 1; }
  go test -vet=off "${references[@]}"
else
  cp "$out/$(basename $definitions)" $definitions
  go test -vet=off "${references[@]}" -update
fi
