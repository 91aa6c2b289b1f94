#!/usr/bin/env bash
# Usage: pack.sh BASELINE DIR, from the repository's root. Writes DIR/bench.tar.xz, which holds bench, the command and the baseline.
set -euo pipefail
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
"${GO:-go}" build -ldflags '-s -w' -o "$stage/" ./bench ./bench/load ./cmd/spillway
cp -r "$1" "$stage/baseline"
mkdir -p "$2"
tar -c -C "$stage" . | xz --lzma2=preset=1,dict=64MiB >"$2/bench.tar.xz"
du -h "$2/bench.tar.xz"
