#!/usr/bin/env bash
# Installs the system packages that are missing for a build, and for the needs that it is given.
set -euo pipefail
pg_config=${PG_CONFIG:-pg_config}

if ! command -v cargo >/dev/null; then
  echo "Rust 1.100 or later is needed, and cargo is not on the PATH. See https://rustup.rs." >&2
  exit 1
fi

missing=()
command -v cc >/dev/null || missing+=(build-essential)
python3 -m pip --version &>/dev/null || missing+=(python3-pip)
[ -n "${LIBCLANG_PATH:-}" ] || compgen -G '/usr/lib*/llvm*/lib*/libclang.so' >/dev/null ||
  compgen -G '/usr/lib*/libclang.so*' >/dev/null || missing+=(libclang-dev)
command -v pkg-config >/dev/null || missing+=(pkg-config)
pkg-config --exists libpq 2>/dev/null || missing+=(libpq-dev)
major=15
if version=$("$pg_config" --version 2>/dev/null); then
  major=$(sed -E 's/^PostgreSQL ([0-9]+).*/\1/' <<<"$version")
elif [ "$pg_config" != pg_config ]; then
  echo "PG_CONFIG names $pg_config, which cannot be run." >&2
  exit 1
fi
[ -x "$("$pg_config" --bindir 2>/dev/null)/initdb" ] || missing+=("postgresql-$major")
[ -f "$("$pg_config" --includedir-server 2>/dev/null)/postgres.h" ] || missing+=("postgresql-server-dev-$major")
# Debian's modules fit only Debian's servers. On others, the tests that need them are skipped.
need_module() {
  local libdir
  libdir=$("$pg_config" --pkglibdir 2>/dev/null || echo "/usr/lib/postgresql/$major/lib")
  [[ $libdir != /usr/lib/postgresql/* || -f $libdir/$1.so ]] || missing+=("$2")
}
for need in "$@"; do
  case $need in
    python) python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv) ;;
    tests)
      PATH=$PATH:/usr/sbin command -v pgbouncer >/dev/null || missing+=(pgbouncer)
      PATH=$PATH:/usr/sbin command -v rsyslogd >/dev/null || missing+=(rsyslog)
      command -v promtool >/dev/null || missing+=(prometheus)
      command -v prometheus-sql-exporter >/dev/null || missing+=(prometheus-sql-exporter)
      command -v zstd >/dev/null || missing+=(zstd)
      command -v openssl >/dev/null || missing+=(openssl)
      need_module pgaudit "postgresql-$major-pgaudit"
      need_module plpgsql_check "postgresql-$major-plpgsql-check"
      need_module plpython3 "postgresql-plpython3-$major" ;;
    package)
      command -v dpkg-shlibdeps >/dev/null || missing+=(dpkg-dev)
      command -v rpmbuild >/dev/null || missing+=(rpm) ;;
    peers)
      [ -f "$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ] || missing+=(python3-dev)
      need_module pgaudit "postgresql-$major-pgaudit" ;;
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
