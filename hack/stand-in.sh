#!/usr/bin/env bash
# Runs make's image targets where no builder image can be pulled. Needs root, buildah and a static busybox.
#
#   hack/stand-in.sh image-archive [VARIABLE=VALUE...]
#
# The stand-in builder is busybox with this machine's Go toolchain and caches mounted at their own
# paths, so the Dockerfile's build compiles only what `make build` has not. (TRIMPATH=true in the
# environment builds as a release does, sharing nothing.) Images are kept in a temporary store: only
# archives outlive the script.
set -euo pipefail
cd "$(dirname "$0")/.."
: "${1:?usage: hack/stand-in.sh TARGET [VARIABLE=VALUE...]}"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
buildah=(buildah --root "$work/store" --runroot "$work/run" --storage-driver vfs)
builder=localhost/holdfast-builder:stand-in
goroot=$(go env GOROOT) gocache=$(go env GOCACHE) gomodcache=$(go env GOMODCACHE)

mkdir -p "$work"/rootfs/{bin,tmp,etc/ssl/certs} "$gocache"
cp "$(command -v busybox)" "$work/rootfs/bin/"
for applet in sh cp ln; do ln -s busybox "$work/rootfs/bin/$applet"; done
cp /etc/ssl/certs/ca-certificates.crt "$work/rootfs/etc/ssl/certs/"

container=$("${buildah[@]}" from scratch)
"${buildah[@]}" copy --quiet "$container" "$work/rootfs" /
"${buildah[@]}" config --env "PATH=$goroot/bin:/bin" --env "GOCACHE=$gocache" --env "GOMODCACHE=$gomodcache" \
  --env GOPROXY=off --env GOTOOLCHAIN=local "$container"
"${buildah[@]}" commit --quiet --rm "$container" "$builder" >/dev/null

go mod download
make ENGINE="${buildah[*]}" BUILDER_IMAGE=$builder \
  BUILD_FLAGS="--pull-never --isolation chroot --build-arg TRIMPATH=${TRIMPATH:-false} -v $goroot:$goroot:ro -v $gocache:$gocache -v $gomodcache:$gomodcache" "$@"
