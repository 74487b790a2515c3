#!/usr/bin/env bash
# Builds release archives into dist/, with their checksums.
#
#   hack/dist.sh VERSION OS/ARCH...
set -euo pipefail
cd "$(dirname "$0")/.."
version=${1:?usage: hack/dist.sh VERSION OS/ARCH...}
shift
for platform in "${@:-}"; do
  if ! go tool dist list | grep -Fx -- "$platform" >/dev/null; then
    echo "hack/dist.sh: '$platform' is not a platform: write OS/ARCH, such as linux/arm64" >&2 && exit 2
  fi
done

rm -rf dist && mkdir dist
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

for platform; do
  os=${platform%/*} arch=${platform#*/}
  name=holdfast-$version-$os-$arch
  dir=$stage/$name
  exe=$(GOOS=$os GOARCH=$arch go env GOEXE)
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch \
    go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$dir/holdfast$exe" ./cmd/holdfast
  # Under this name the binary is the kubectl plugin. A hard link adds nothing to the archive, and unpacks on Windows too.
  ln "$dir/holdfast$exe" "$dir/kubectl-holdfast$exe"
  mkdir "$dir/deploy"
  cp -R deploy/chart deploy/*.yaml "$dir/deploy/"
  cp -R LICENSE README.md docs "$dir/"
  tar -C "$stage" -czf "dist/$name.tar.gz" "$name"
done

"$(hack/tool.sh helm)" package deploy/chart --destination dist >/dev/null
cd dist
sum=(sha256sum)
type -P sha256sum >/dev/null || sum=(shasum -a 256)
"${sum[@]}" holdfast-* | tee SHA256SUMS
