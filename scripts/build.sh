#!/usr/bin/env bash
# Builds the extension and the command for the server that PG_CONFIG names, and lays out in
# build/pg<major> all that install.sh copies. With --portable, it links against an old glibc with
# cargo-zigbuild, and lays the result out in build/portable/pg<major>.
set -euo pipefail
cd "$(dirname "$0")/.."
PGRX_PG_CONFIG_PATH=$(command -v "${PG_CONFIG:-pg_config}")
export PGRX_PG_CONFIG_PATH
major=$("$PGRX_PG_CONFIG_PATH" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/')
if ! grep -q "^pg$major = " Cargo.toml; then
  echo "pg_sqlguard does not support PostgreSQL $major." >&2
  exit 1
fi
build=(cargo build) built=${CARGO_TARGET_DIR:-target}/release stage=build/pg$major
if [ "${1:-}" = --portable ]; then
  # RHEL 8 has this glibc, and ONNX Runtime needs it.
  glibc=2.28 target=$(uname -m)-unknown-linux-gnu
  CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-target}")
  # From a folder above it, zig would name its headers by relative paths, which bindgen cannot follow.
  build=(env --chdir=crates cargo zigbuild --target "$target.$glibc")
  built=$CARGO_TARGET_DIR/$target/release stage=build/portable/pg$major
  # In libpq's own folder the linker would also find this system's glibc.
  export PQ_LIB_DIR=$PWD/build/portable/libpq PATH=$PWD/build/venv-package/bin:$PATH
  # pgrx would add clang's own headers, which clash with zig's.
  export PGRX_BINDGEN_NO_DETECT_INCLUDES=1
  mkdir -p "$PQ_LIB_DIR"
  ln -sf "$(pkg-config --variable=libdir libpq)/libpq.so" "$PQ_LIB_DIR"
fi
"${build[@]}" --locked --release -p sqlguard-cli
# Some builds of PostgreSQL 18 include xlocale.h, which glibc has dropped.
mkdir -p build/include
[ -f build/include/xlocale.h ] || echo '#include <locale.h>' > build/include/xlocale.h
BINDGEN_EXTRA_CLANG_ARGS="-idirafter $PWD/build/include ${BINDGEN_EXTRA_CLANG_ARGS:-}" \
  "${build[@]}" --locked --release --no-default-features --features "pg$major"

rm -rf "$stage"
mkdir -p "$stage/pg_sqlguard_runtime" "$stage/extension"
cp "$built/libpg_sqlguard.so" "$stage/pg_sqlguard.so"
cp "$built/sqlguard" "$stage/pg_sqlguard_runtime"
ln "build/runtime-${RUNTIME:-cpu}"/* "$stage/pg_sqlguard_runtime"
cp pg_sqlguard.control sql/pg_sqlguard--*.sql "$stage/extension"
# An upgrade script is written in parts, one for each job.
for parts in sql/*--*/; do
  [ ! -d "$parts" ] || cat "$parts"*.sql > "$stage/extension/pg_sqlguard--$(basename "$parts").sql"
done
[ "${1:-}" = --portable ] || ln -sf "pg$major/pg_sqlguard_runtime/sqlguard" build/sqlguard
