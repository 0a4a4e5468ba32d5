#!/usr/bin/env bash
# Unpacks the pinned ONNX Runtime library from Microsoft's wheel into build/runtime-$1.
# The library itself needs no Python.
set -euo pipefail
cd "$(dirname "$0")/.."
flavour=$1
version=1.32.0
case "$flavour-$(uname -m)" in
  cpu-x86_64) package=onnxruntime sha256=99e1074c4b2197accd5073052a465361be17b89c093b8ffb6e6bd8f986c52df8 ;;
  cpu-aarch64) package=onnxruntime sha256=e36c187006e7a7c8b8d6d57f1a209dd63f52430dca6c282b177718ad6b841054 ;;
  cuda-x86_64) package=onnxruntime-gpu sha256=09637f3e38a1addc308dec5ef825a36eeb786e9615f45ec76aa29909df5cdd36 ;;
  *) echo "No $flavour build of ONNX Runtime is pinned for $(uname -m)." >&2; exit 1 ;;
esac

echo "Downloading $package $version into build/runtime-$flavour."
mkdir -p build
scratch=$(mktemp -d build/download.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
python3 -m pip download --quiet --no-deps --only-binary :all: --python-version 3.12 \
  --platform "manylinux_2_28_$(uname -m)" --dest "$scratch" "$package==$version"
echo "$sha256 " "$scratch"/*.whl | sha256sum --check --quiet
python3 -m zipfile --extract "$scratch"/*.whl "$scratch"

mkdir "$scratch/runtime"
mv "$scratch"/onnxruntime/{LICENSE,ThirdPartyNotices.txt,capi/libonnxruntime_providers_*.so} "$scratch/runtime"
mv "$scratch/onnxruntime/capi/libonnxruntime.so.$version" "$scratch/runtime/libonnxruntime.so"
rm -rf "build/runtime-$flavour"
mv "$scratch/runtime" "build/runtime-$flavour"
touch "build/runtime-$flavour/libonnxruntime.so"
