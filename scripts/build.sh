#!/usr/bin/env bash
# Builds the extension and the command for the server that PG_CONFIG names, and lays out in
# build/pg<major> all that install.sh copies.
set -euo pipefail
cd "$(dirname "$0")/.."
PGRX_PG_CONFIG_PATH=$(command -v "${PG_CONFIG:-pg_config}")
export PGRX_PG_CONFIG_PATH
major=$("$PGRX_PG_CONFIG_PATH" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/')
if ! grep -q "^pg$major = " Cargo.toml; then
  echo "pg_sqlguard does not support PostgreSQL $major." >&2
  exit 1
fi
cargo build --locked --release -p sqlguard-cli
# Some builds of PostgreSQL 18 include xlocale.h, which glibc has dropped.
mkdir -p build/include
[ -f build/include/xlocale.h ] || echo '#include <locale.h>' > build/include/xlocale.h
BINDGEN_EXTRA_CLANG_ARGS="-idirafter $PWD/build/include ${BINDGEN_EXTRA_CLANG_ARGS:-}" \
  cargo build --locked --release --no-default-features --features "pg$major"

built=${CARGO_TARGET_DIR:-target}/release
stage=build/pg$major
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
ln -sf "pg$major/pg_sqlguard_runtime/sqlguard" build/sqlguard
