#!/usr/bin/env bash
# Looks for faults that the tests' fixed seeds and inputs miss. It goes on after a failure, and then exits with 1.
#
#   hack/explore.sh models [CASES]   plays that many cases of each property test, from a new seed
#   hack/explore.sh fuzz [TIME]      runs each fuzzer for that long
#
# A failed model prints its seed. A failed fuzzer leaves its input under testdata/fuzz, where it becomes a test.
set -euo pipefail
cd "$(dirname "$0")/.."
status=0

case ${1:-} in
  models)
    seed=$((RANDOM << 15 | RANDOM))
    packages=$(git grep -l 'rapid\.Check(' -- '*_test.go' | sed -e 's|^|./|' -e 's|/[^/]*$||' | sort -u)
    echo "The seed is $seed."
    for package in $packages; do
      go test -vet=off -timeout 1h "$package" -rapid.seed="$seed" -rapid.checks="${2:-5000}" || status=1
    done
    ;;
  fuzz)
    fuzzers=$(git grep -oE '^func Fuzz[[:alnum:]_]+' -- '*_test.go')
    while IFS=: read -r file declaration; do
      go test -vet=off "./$(dirname "$file")" -run '^$' -fuzz "^${declaration#func }\$" -fuzztime "${2:-5m}" </dev/null || status=1
    done <<<"$fuzzers"
    ;;
  *) echo "usage: hack/explore.sh models [CASES] | fuzz [TIME]" >&2 && exit 2 ;;
esac
exit $status
