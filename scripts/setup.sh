#!/usr/bin/env bash
# Installs the system packages that are missing for a build, and for the needs that it is given.
set -euo pipefail
pg_config=${PG_CONFIG:-pg_config}

if ! command -v cargo >/dev/null; then
  echo "Rust 1.95 or later is needed, and cargo is not on the PATH. See https://rustup.rs." >&2
  exit 1
fi

missing=()
command -v cc >/dev/null || missing+=(build-essential)
python3 -m pip --version &>/dev/null || missing+=(python3-pip)
[ -n "${LIBCLANG_PATH:-}" ] || compgen -G '/usr/lib*/llvm*/lib*/libclang.so' >/dev/null ||
  compgen -G '/usr/lib*/libclang.so*' >/dev/null || missing+=(libclang-dev)
major=15
if version=$("$pg_config" --version 2>/dev/null); then
  major=$(sed -E 's/^PostgreSQL ([0-9]+).*/\1/' <<<"$version")
elif [ "$pg_config" != pg_config ]; then
  echo "PG_CONFIG names $pg_config, which cannot be run." >&2
  exit 1
fi
[ -x "$("$pg_config" --bindir 2>/dev/null)/initdb" ] || missing+=("postgresql-$major")
[ -f "$("$pg_config" --includedir-server 2>/dev/null)/postgres.h" ] || missing+=("postgresql-server-dev-$major")
for need in "$@"; do
  case $need in
    python) python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv) ;;
    tests) PATH=$PATH:/usr/sbin command -v pgbouncer >/dev/null || missing+=(pgbouncer) ;;
    peers)
      [ -f "$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ] || missing+=(python3-dev)
      [ -f "$("$pg_config" --pkglibdir)/pgaudit.so" ] || missing+=("postgresql-$major-pgaudit") ;;
  esac
done
[ ${#missing[@]} -gt 0 ] || exit 0

as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
if ! command -v apt-get >/dev/null || ! command -v "${as_root[0]:-env}" >/dev/null; then
  echo "Please have these Debian packages, or their equivalents, installed: ${missing[*]}" >&2
  exit 1
fi
echo "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
