#!/usr/bin/env bash
# Packs build/pg<major> as a tarball and, for Debian's servers, as a .deb, into build/packages.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022
pg_config=${PG_CONFIG:-pg_config}
major=$("$pg_config" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/')
version=$(sed -nE "s/^default_version = '(.*)'/\1/p" pg_sqlguard.control)
output=$PWD/build/packages
scratch=$(mktemp -d "$PWD/build/package.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$output"

name=pg_sqlguard-$version-pg$major-linux-$(uname -m)
tree=$scratch/$name
mkdir -p "$tree/doc/model"
cp -r "build/pg$major" scripts/install.sh "$tree"
strip --strip-unneeded "$tree/pg$major"/{pg_sqlguard.so,pg_sqlguard_runtime/sqlguard}
cp -r README.md CHANGELOG.md LICENSE docs "$tree/doc"
cp model/{README.md,*.onnx} "$tree/doc/model"
python3 scripts/licences.py "pg$major" > "$tree/doc/THIRD-PARTY-LICENCES"
chmod -R go+rX "$tree"
tar --owner=0 --group=0 -C "$scratch" -czf "$output/$name.tar.gz" "$name"
echo "Wrote $output/$name.tar.gz."

if [ "$("$pg_config" --pkglibdir)" != "/usr/lib/postgresql/$major/lib" ]; then
  echo "That server is not laid out as Debian's are, so there is no .deb."
  exit
fi
package=postgresql-$major-sqlguard
deb=$scratch/debian/$package
command=/usr/lib/postgresql/$major/bin/sqlguard
DESTDIR=$deb COMMAND_DIR= "$tree/install.sh" >/dev/null
mkdir -p "$deb/DEBIAN" "$deb/usr/share/doc"
cp -r "$tree/doc" "$deb/usr/share/doc/$package"
cp LICENSE "$deb/usr/share/doc/$package/copyright"
touch "$scratch/debian/control"
libraries=$(cd "$scratch" && dpkg-shlibdeps -O "$deb"/usr/lib/postgresql/*/lib/{pg_sqlguard.so,pg_sqlguard_runtime/{sqlguard,libonnxruntime.so}} 2>/dev/null)
cat > "$deb/DEBIAN/control" <<CONTROL
Package: $package
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: ${MAINTAINER:-The pg_sqlguard project}
Section: database
Priority: optional
Installed-Size: $(du -sk "$deb" | cut -f1)
Depends: postgresql-$major, ${libraries#shlibs:Depends=}
Description: SQL-injection guard for PostgreSQL $major
 Scores every statement with an embedded model, and logs or rejects injections.
 The sqlguard command scans logs, audits code and writes reports.
CONTROL
# Packages for several servers can stand side by side, and the newest gives the command.
printf '#!/bin/sh\nupdate-alternatives --install /usr/bin/sqlguard sqlguard %s %s\n' "$command" "$major" > "$deb/DEBIAN/postinst"
printf '#!/bin/sh\nupdate-alternatives --remove sqlguard %s\n' "$command" > "$deb/DEBIAN/prerm"
chmod 755 "$deb"/DEBIAN/{postinst,prerm}
dpkg-deb --root-owner-group -Zgzip --build "$deb" "$output"
