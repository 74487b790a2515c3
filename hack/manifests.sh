#!/usr/bin/env bash
# Renders the plain manifests in deploy/ from the chart. With --check, fails if they differ instead.
set -euo pipefail
cd "$(dirname "$0")/.."
helm=$(hack/tool.sh helm)
mode=${1:-}

manifest() { # file [helm arguments]
  local file=$1 text
  shift
  text=$(
    echo "# Generated from deploy/chart by 'make manifests'. Do not edit."
    # Helm's versions differ in the blank lines that they leave.
    "$helm" template holdfast deploy/chart --namespace kube-system "$@" | sed -e '/^# Source: /d' -e '/^ *$/d'
  )
  if [[ $mode != --check ]]; then
    echo "$text" >"$file"
  elif ! diff -u "$file" - <<<"$text"; then
    echo "$file is out of date: run 'make manifests'" >&2
    return 1
  fi
}

manifest deploy/holdfast.yaml
manifest deploy/holdfast-ha.yaml --values deploy/values-ha.yaml
