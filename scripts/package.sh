#!/usr/bin/env bash
# Packs a build as a tarball, a .deb and an .rpm: package.sh build/portable build/packages. The first
# folder holds pg<major>. Each package asks for the glibc that its binaries were linked against.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022
major=$("${PG_CONFIG:-pg_config}" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/')
version=$(sed -nE "s/^default_version = '(.*)'/\1/p" pg_sqlguard.control)
maintainer=${MAINTAINER:-The pg_sqlguard project}
built=${1:?Name the folder of the build.}/pg$major
output=$(realpath -m "${2:?Name the folder for the packages.}")
scratch=$(mktemp -d "$PWD/build/package.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$output"

name=pg_sqlguard-$version-pg$major-linux-$(uname -m)
tree=$scratch/$name
mkdir -p "$tree/doc/model"
cp -r "$built" scripts/install.sh "$tree"
strip --strip-unneeded "$tree/pg$major"/{pg_sqlguard.so,pg_sqlguard_runtime/sqlguard}
cp -r README.md CHANGELOG.md LICENSE docs "$tree/doc"
[ ! -d monitoring ] || cp -r monitoring "$tree/doc"
cp model/{README.md,*.onnx} "$tree/doc/model"
python3 scripts/licences.py "pg$major" > "$tree/doc/THIRD-PARTY-LICENCES"
glibc=$(readelf --version-info "$tree/pg$major"/{pg_sqlguard.so,pg_sqlguard_runtime/{sqlguard,*.so}} |
  grep -oP 'GLIBC_\K[0-9.]+' | sort -V | tail -1)
echo "PostgreSQL $major on Linux for $(uname -m), with glibc $glibc or later, libstdc++ and libpq." > "$tree/NEEDS"
chmod -R go+rX "$tree"
# The Dockerfiles take the one tarball of their server's version.
rm -f "$output"/pg_sqlguard-*-pg"$major"-linux-*.tar.gz
tar --owner=0 --group=0 -C "$scratch" -czf "$output/$name.tar.gz" "$name"

if command -v dpkg-deb >/dev/null; then
  package=postgresql-$major-sqlguard
  deb=$scratch/$package prefix=/usr/lib/postgresql/$major
  INTO=$deb$prefix "$tree/install.sh" >/dev/null
  mkdir -p "$deb/DEBIAN" "$deb"/usr/share/{doc,postgresql}
  mv "$deb$prefix/share" "$deb/usr/share/postgresql/$major"
  cp -r "$tree/doc" "$deb/usr/share/doc/$package"
  cp LICENSE "$deb/usr/share/doc/$package/copyright"
  cat > "$deb/DEBIAN/control" <<CONTROL
Package: $package
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: $maintainer
Section: database
Priority: optional
Installed-Size: $(du -sk "$deb" | cut -f1)
Depends: postgresql-$major, libc6 (>= $glibc), libstdc++6 (>= 8), libpq5
Description: SQL-injection guard for PostgreSQL $major
 Scores every statement with an embedded model, and logs or rejects injections.
 The sqlguard command scans logs, audits code and writes reports.
CONTROL
  # Packages for several servers can stand side by side, and the newest gives the command.
  printf '#!/bin/sh\nupdate-alternatives --install /usr/bin/sqlguard sqlguard %s %s\n' "$prefix/bin/sqlguard" "$major" > "$deb/DEBIAN/postinst"
  printf '#!/bin/sh\nupdate-alternatives --remove sqlguard %s\n' "$prefix/bin/sqlguard" > "$deb/DEBIAN/prerm"
  chmod 755 "$deb"/DEBIAN/{postinst,prerm}
  dpkg-deb --root-owner-group -Zgzip -z6 --build "$deb" "$output" >/dev/null
else
  echo "There is no dpkg-deb here, and so no .deb." >&2
fi

if command -v rpmbuild >/dev/null; then
  rpmbuild --quiet -bb packaging/pg_sqlguard.spec --define "_topdir $scratch/rpm" --define "_dbpath $scratch/rpm/db" \
    --define "tree $tree" --define "pgmajorversion $major" --define "release_version $version" --define "packager $maintainer"
  mv "$scratch"/rpm/RPMS/*/*.rpm "$output"
else
  echo "There is no rpmbuild here, and so no .rpm." >&2
fi
echo "Wrote the packages into $output. They need $(cat "$tree/NEEDS")"
