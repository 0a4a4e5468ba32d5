#!/usr/bin/env bash
# Copies a build into the server that PG_CONFIG names or, with INTO=folder, into that folder's bin, lib
# and share/extension. It takes the folder that holds pg<major>, which in a tarball is its own.
set -euo pipefail
pg_config=${PG_CONFIG:-pg_config}
if [ -n "${INTO:-}" ] && [ $# = 0 ]; then
  built=$(echo "$(dirname "$0")"/pg[0-9]*)
else
  if ! command -v "$pg_config" >/dev/null; then
    echo "$pg_config was not found. Set PG_CONFIG to the server's, or INTO to a folder." >&2
    exit 1
  fi
  major=$("$pg_config" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/')
  built=${1:-$(dirname "$0")}/pg$major
  if [ ! -d "$built" ]; then
    echo "There is no build for PostgreSQL $major in $(dirname "$built"). Set PG_CONFIG to the right server's." >&2
    exit 1
  fi
fi
# A server that preloads a library which cannot be loaded does not start.
if lacking=$(LC_ALL=C ldd "$built"/{pg_sqlguard.so,pg_sqlguard_runtime/{sqlguard,libonnxruntime.so}} 2>&1 |
  grep -E 'not found|Error loading' | sort -u); [ -n "$lacking" ]; then
  printf 'Nothing was installed, since this system lacks what the build needs:\n%s\n' "$lacking" >&2
  cat "$built/../NEEDS" >&2 2>/dev/null || true
  exit 1
fi
if [ -n "${INTO:-}" ]; then
  libdir=$INTO/lib extensions=$INTO/share/extension commands=("$INTO/bin")
else
  libdir=$("$pg_config" --pkglibdir) extensions=$("$pg_config" --sharedir)/extension
  # Debian keeps the server's programs off the PATH, so the command is linked there as well.
  commands=("$("$pg_config" --bindir)" /usr/local/bin)
fi
runtime=$libdir/pg_sqlguard_runtime
root=${DESTDIR:-}

echo "Installing pg_sqlguard.so and pg_sqlguard_runtime/ into $root$libdir,"
echo "and the control file and SQL scripts into $root$extensions."
as_root=()
if ! mkdir -p "$root$libdir" "$root$extensions" 2>/dev/null || [ ! -w "$root$libdir" ] || [ ! -w "$root$extensions" ]; then
  command -v sudo >/dev/null || { echo "Those folders are not yours to write: run this as root." >&2; exit 1; }
  echo "Those folders are not yours to write, so this uses sudo."
  as_root=(sudo)
fi
# install replaces each file, so a running server keeps the one that it has mapped.
"${as_root[@]}" install -D -m 755 -t "$root$runtime" "$built"/pg_sqlguard_runtime/{sqlguard,*.so}
"${as_root[@]}" install -m 644 "$built"/pg_sqlguard_runtime/{LICENSE,*.txt} "$root$runtime"
"${as_root[@]}" install -m 755 "$built/pg_sqlguard.so" "$root$libdir"
"${as_root[@]}" install -m 644 "$built"/extension/* "$root$extensions"

for folder in "${commands[@]}"; do
  if "${as_root[@]}" mkdir -p "$root$folder" 2>/dev/null && "${as_root[@]}" test -w "$root$folder"; then
    "${as_root[@]}" ln -sfr "$root$runtime/sqlguard" "$root$folder/sqlguard"
    echo "The command is $root$folder/sqlguard."
  fi
done
