#!/usr/bin/env bash
# Copies the version into deploy/, and renders the plain manifests there from the chart. With --check, fails if they differ instead.
set -euo pipefail
cd "$(dirname "$0")/.."
helm=$(hack/tool.sh helm)
mode=${1:-}

version=$(cat VERSION)

update() { # file text
  if [[ $mode != --check ]]; then
    echo "$2" >"$1"
  elif ! diff -u "$1" - <<<"$2"; then
    echo "$1 is out of date: run 'make manifests'" >&2
    return 1
  fi
}

manifest() { # file [helm arguments]
  local file=$1 text
  shift
  # Helm's versions differ in the blank lines that they leave.
  text=$("$helm" template holdfast deploy/chart --namespace kube-system --no-hooks --set test.enabled=false "$@" | sed -e '/^# Source: /d' -e '/^ *$/d')
  update "$file" "# Generated from deploy/chart by 'make manifests'. Do not edit."$'\n'"$text"
}

update deploy/chart/Chart.yaml "$(sed -e "s/^version: .*/version: ${version#v}/" -e "s/^appVersion: .*/appVersion: $version/" deploy/chart/Chart.yaml)"
update deploy/kustomization.yaml "$(sed "s/newTag: .*/newTag: $version/" deploy/kustomization.yaml)"
manifest deploy/holdfast.yaml
manifest deploy/holdfast-ha.yaml --values deploy/values-ha.yaml
