#!/usr/bin/env bash
# Copies the built extension and its ONNX Runtime into the server that PG_CONFIG names.
set -euo pipefail
cd "$(dirname "$0")/.."
pg_config=${PG_CONFIG:-pg_config}
libdir=${DESTDIR:-}$("$pg_config" --pkglibdir)
extensions=${DESTDIR:-}$("$pg_config" --sharedir)/extension
major=$("$pg_config" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/')
runtime=build/runtime-${RUNTIME:-cpu}

echo "Installing pg_sqlguard.so and pg_sqlguard_runtime/ into $libdir,"
echo "and the control file and SQL script into $extensions."
as_root=()
if ! mkdir -p "$libdir" "$extensions" 2>/dev/null || [ ! -w "$libdir" ] || [ ! -w "$extensions" ]; then
  command -v sudo >/dev/null || { echo "Those folders are not yours to write: run this as root." >&2; exit 1; }
  echo "Those folders are not yours to write, so this uses sudo."
  as_root=(sudo)
fi
# install replaces each file, so a running server keeps the one that it has mapped.
"${as_root[@]}" install -d -m 755 "$libdir/pg_sqlguard_runtime"
"${as_root[@]}" install -m 644 "$runtime"/* "$libdir/pg_sqlguard_runtime"
"${as_root[@]}" install -m 755 "build/pg$major/pg_sqlguard.so" "$libdir"
"${as_root[@]}" install -m 644 pg_sqlguard.control sql/pg_sqlguard--*.sql "$extensions"
