#!/usr/bin/env bash
# Builds an earlier release for the upgrade test: build-release.sh 0.1.0. The result is laid out in
# build/released/<version>/pg<major> for install.sh, and is kept. The status is 3 if the clone lacks
# the release's commit.
set -euo pipefail
cd "$(dirname "$0")/.."
case ${1:-} in
  0.1.0) commit=f71d5405bfedb812ca5b355ac9e651cbfa853155 ;;
  *) echo "Name a release, as in: $0 0.1.0" >&2; exit 2 ;;
esac
PGRX_PG_CONFIG_PATH=$(command -v "${PG_CONFIG:-pg_config}")
export PGRX_PG_CONFIG_PATH
major=$("$PGRX_PG_CONFIG_PATH" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/')
stage=build/released/$1/pg$major
[ -d "$stage" ] && exit
if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
  echo "This clone lacks commit $commit, which is release $1." >&2
  exit 3
fi
runtime=build/pg$major/pg_sqlguard_runtime
[ -d "$runtime" ] || { echo "Run make first: the release borrows $runtime." >&2; exit 1; }

mkdir -p "$(dirname "$stage")"
work=$(mktemp -d "$PWD/$stage.XXXXXX")
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{source,target/release,stage/extension}
# Cargo trusts timestamps, so the sources must look newer than anything compiled from today's.
git archive "$commit" | tar --extract --touch --directory "$work/source"
# Both builds give the library one file name, so this one works on a copy of the dependencies.
for folder in "${CARGO_TARGET_DIR:-target}"/release/{.fingerprint,build,deps}; do
  [ ! -d "$folder" ] || cp --archive --reflink=auto "$folder" "$work/target/release"
done
# With other arguments than build.sh's, the server's bindings would be generated again.
export BINDGEN_EXTRA_CLANG_ARGS="-idirafter $PWD/build/include ${BINDGEN_EXTRA_CLANG_ARGS:-}"
cargo build --locked --release --no-default-features --features "pg$major" \
  --manifest-path "$work/source/Cargo.toml" --target-dir "$work/target"

cp "$work/target/release/libpg_sqlguard.so" "$work/stage/pg_sqlguard.so"
cp "$work"/source/{pg_sqlguard.control,sql/pg_sqlguard--*.sql} "$work/stage/extension"
cp "$work/source/model/statement.onnx" "$work/stage"
ln -s "../../../pg$major/pg_sqlguard_runtime" "$work/stage"
mv --no-target-directory "$work/stage" "$stage"
