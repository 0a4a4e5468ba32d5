#!/usr/bin/env bash
# Builds the extension for the server that PG_CONFIG names, into build/pg<major>.
set -euo pipefail
cd "$(dirname "$0")/.."
PGRX_PG_CONFIG_PATH=$(command -v "${PG_CONFIG:-pg_config}")
export PGRX_PG_CONFIG_PATH
major=$("$PGRX_PG_CONFIG_PATH" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/')
if ! grep -q "^pg$major = " Cargo.toml; then
  echo "pg_sqlguard does not support PostgreSQL $major." >&2
  exit 1
fi
# Some builds of PostgreSQL 18 include xlocale.h, which glibc has dropped.
mkdir -p build/include
[ -f build/include/xlocale.h ] || echo '#include <locale.h>' > build/include/xlocale.h
export BINDGEN_EXTRA_CLANG_ARGS="-idirafter $PWD/build/include ${BINDGEN_EXTRA_CLANG_ARGS:-}"
cargo build --locked --release --no-default-features --features "pg$major"
install -D "${CARGO_TARGET_DIR:-target}/release/libpg_sqlguard.so" "build/pg$major/pg_sqlguard.so"
