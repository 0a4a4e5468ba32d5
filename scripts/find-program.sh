#!/usr/bin/env bash
# Prints the path of a program for the tests: find-program.sh pg_config 18, or find-program.sh cargo-deny.
# One that the system lacks comes from conda-forge. So does one that must match a third argument from
# there: pg_upgrade can fail from a newer minor release to an older one.
set -euo pipefail
cd "$(dirname "$0")/.."
case $1 in
  pg_config) package=postgresql=$2 own=/usr/lib/postgresql/$2/bin/pg_config needed=/usr/lib/postgresql/$2/bin/initdb ;;
  cargo-deny) package=cargo-deny=0.19 own=$(command -v cargo-deny || true) needed=$own ;;
esac
if [ -x "$own" ] && [ -x "$needed" ] && [[ ${3:-/usr/} == /usr/* ]]; then
  echo "$own"
  exit
fi
# Root runs the servers as nobody, who may be unable to read the checkout.
[ "$(id -u)" = 0 ] && folder=/var/cache/pg_sqlguard || folder=$PWD/build/conda
prefix=$folder/${package/=/-}
if [ ! -x "$prefix/bin/$1" ]; then
  command -v micromamba >/dev/null || { echo "Please install $package, or micromamba to fetch it." >&2; exit 1; }
  echo "Installing $package from conda-forge into $prefix." >&2
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$package" >&2
fi
echo "$prefix/bin/$1"
