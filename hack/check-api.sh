#!/usr/bin/env bash
# Fails if a program that uses the Go API under pkg/ of any release would no longer compile.
#
#   hack/check-api.sh           compare this tree with every file in hack/released-api
#   hack/check-api.sh --record  save this tree's API there, under its commit; run it at each release
#
# The saved files are apidiff's export data, so the check needs no git history.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=$(go list -m)/pkg

if [[ ${1:-} == --record ]]; then
  git rev-parse --short=7 HEAD >hack/latest-release # the upgrade test starts from it
  exec go tool apidiff -m -w "hack/released-api/$(cat hack/latest-release).export" "$packages"
fi

for released in hack/released-api/*.export; do
  # apidiff exits with 0 whatever it finds.
  breaks=$(go tool apidiff -m -incompatible "$released" "$packages")
  if [[ -n $breaks ]]; then
    printf 'These changes break programs written against release %s:\n%s\n' "$(basename "$released" .export)" "$breaks" >&2
    exit 1
  fi
done
