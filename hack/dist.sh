#!/usr/bin/env bash
# Builds the files of a release into a folder: archives, the chart, the krew manifest and their checksums.
#
#   hack/dist.sh FOLDER VERSION OS/ARCH...
#
# RELEASE_URL is where the files will be published, and IMAGE_REPOSITORY the image that the packaged chart then names.
set -euo pipefail
cd "$(dirname "$0")/.."
usage="usage: hack/dist.sh FOLDER VERSION OS/ARCH..."
out=${1:?$usage} version=${2:?$usage}
shift 2
for platform in "${@:-}"; do
  if ! go tool dist list | grep -Fx -- "$platform" >/dev/null; then
    echo "hack/dist.sh: '$platform' is not a platform: write OS/ARCH, such as linux/arm64" >&2 && exit 2
  fi
done
homepage=https://$(go list -m)
sum=(sha256sum)
type -P sha256sum >/dev/null || sum=(shasum -a 256)

mkdir -p "$out" && rm -f "$out"/{holdfast*,kubectl-holdfast*,SHA256SUMS*}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

cat >"$out/holdfast.krew.yaml" <<END
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: holdfast
spec:
  version: $version
  homepage: $homepage
  shortDescription: Explain missing or stale resource metrics
  description: Shows usage with each value's age and status, and says why a node, pod or HPA has none. It needs holdfast in the cluster.
  caveats: |
    For shell completion, link the plugin under a second name on your PATH:
      ln -s kubectl-holdfast ~/.krew/bin/kubectl_complete-holdfast
  platforms:
END

for platform; do
  os=${platform%/*} arch=${platform#*/}
  name=holdfast-$version-$os-$arch
  dir=$stage/$name
  exe=$(GOOS=$os GOARCH=$arch go env GOEXE)
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch \
    go build -trimpath="${TRIMPATH:-true}" -ldflags "-s -w -X main.version=$version" -o "$dir/holdfast$exe" ./cmd/holdfast
  # Under these names the binary is the kubectl plugin, and its completion. A hard link adds nothing to the archive, and unpacks on Windows too.
  ln "$dir/holdfast$exe" "$dir/kubectl-holdfast$exe"
  ln "$dir/holdfast$exe" "$dir/kubectl_complete-holdfast$exe"
  mkdir "$dir/deploy"
  cp -R deploy/chart deploy/*.yaml "$dir/deploy/"
  cp -R CHANGELOG.md LICENSE README.md VERSION docs "$dir/"
  tar -C "$stage" -czf "$out/$name.tar.gz" "$name"

  # krew unpacks no links, so it gets an archive of its own.
  tar -C "$dir" -czf "$out/kubectl-$name.tar.gz" "kubectl-holdfast$exe" LICENSE
  cat >>"$out/holdfast.krew.yaml" <<END
    - selector: {matchLabels: {os: $os, arch: $arch}}
      uri: ${RELEASE_URL:-$homepage/releases/download/$version}/kubectl-$name.tar.gz
      sha256: "$("${sum[@]}" "$out/kubectl-$name.tar.gz" | cut -d ' ' -f 1)"
      bin: kubectl-holdfast$exe
END
done

cp -R deploy/chart "$stage/chart"
sed "s|repository: localhost/holdfast|repository: ${IMAGE_REPOSITORY:-localhost/holdfast}|" deploy/chart/values.yaml >"$stage/chart/values.yaml"
"$(hack/tool.sh helm)" package "$stage/chart" --destination "$out" >/dev/null
cd "$out"
"${sum[@]}" holdfast* kubectl-holdfast* | tee SHA256SUMS
