#!/usr/bin/env bash
# Prints the path of a program that the tests or checks need, fetching it if it is missing.
#
#   hack/tool.sh etcd|kube-apiserver|kube-controller-manager|kube-scheduler|kubelet|kubectl
#   hack/tool.sh helm|golangci-lint|prometheus|actionlint|syft
#
# It looks in $HOLDFAST_TOOLS, among its earlier fetches in .tools, and on the PATH. The rest comes
# from conda-forge, or, with no conda at hand, from setup-envtest.
set -euo pipefail

name=${1:?usage: hack/tool.sh PROGRAM}
root=$(cd "$(dirname "$0")/.." && pwd)
kubernetes=1.34.3

case $name in
  etcd | kube-apiserver | kube-controller-manager | kube-scheduler | kubectl)
    prefix=$root/.tools/kubernetes packages=("kubernetes-server=$kubernetes" "kubernetes-client=$kubernetes" etcd) ;;
  kubelet) prefix=$root/.tools/kubelet packages=("kubernetes-node=$kubernetes") ;;
  prometheus) prefix=$root/.tools/monitoring packages=(prometheus) ;;
  actionlint) prefix=$root/.tools/actionlint packages=(actionlint shellcheck) ;;
  syft) prefix=$root/.tools/syft packages=(syft) ;;
  helm) prefix=$root/.tools/helm packages=(kubernetes-helm) ;;
  golangci-lint) prefix=$root/.tools/golangci-lint packages=(golangci-lint=2.12.2) ;;
  *) echo "hack/tool.sh: $name is not a program that it knows" >&2 && exit 2 ;;
esac

found() {
  local path
  while read -r path; do
    # Many machines have a kubectl from before 1.34, which cannot show swap.
    if [[ $name != kubectl || $("$path" top node --help </dev/null) == *--show-swap* ]]; then
      echo "$path" && return
    fi
  done < <(PATH=${HOLDFAST_TOOLS:+$HOLDFAST_TOOLS:}$prefix/bin:$PATH type -aP "$name")
  return 1
}
found && exit

if conda=$(type -P micromamba || type -P mamba || type -P conda); then
  echo "Fetching ${packages[*]} from conda-forge into $prefix" >&2
  "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" >&2
elif [[ $name =~ ^(etcd|kube-apiserver|kubectl)$ ]]; then
  assets=$(go run sigs.k8s.io/controller-runtime/tools/setup-envtest@release-0.22 use "${kubernetes%.*}.x" --bin-dir "$root/.tools/envtest" -p path)
  mkdir -p "$prefix/bin" && ln -sf "$assets"/* "$prefix/bin/"
fi

found && exit
echo "hack/tool.sh: $name is missing or too old: put it on the PATH or in \$HOLDFAST_TOOLS, or install micromamba" >&2
exit 1
