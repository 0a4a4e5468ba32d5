# Named and laid out as PGDG's packages are. scripts/package.sh runs this on the tarball's tree.
%global pginstdir /usr/pgsql-%{pgmajorversion}
# The binaries are packed as they are, in a form that RHEL 8 can read.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio
# ONNX Runtime is private to this package, and CUDA's libraries may come from anywhere.
%global __provides_exclude_from \\.so$
%global __requires_exclude_from libonnxruntime_providers_

Name: pg_sqlguard_%{pgmajorversion}
Version: %{release_version}
Release: 1
Summary: SQL-injection guard for PostgreSQL %{pgmajorversion}
License: PostgreSQL
Requires: postgresql%{pgmajorversion}-server
Requires(post): /usr/sbin/update-alternatives
Requires(postun): /usr/sbin/update-alternatives

%description
Scores every statement with an embedded model, and logs or rejects injections.
The sqlguard command scans logs, audits code and writes reports.

%install
INTO="%{buildroot}%{pginstdir}" "%{tree}/install.sh" >/dev/null
mkdir -p "%{buildroot}%{_docdir}"
cp -r "%{tree}/doc" "%{buildroot}%{_docdir}/%{name}"

# Packages for several servers can stand side by side, and the newest gives the command.
%post
/usr/sbin/update-alternatives --install /usr/bin/sqlguard sqlguard %{pginstdir}/bin/sqlguard %{pgmajorversion}

%postun
[ "$1" != 0 ] || /usr/sbin/update-alternatives --remove sqlguard %{pginstdir}/bin/sqlguard

%files
%defattr(-,root,root,-)
%{pginstdir}/bin/sqlguard
%{pginstdir}/lib/pg_sqlguard.so
%{pginstdir}/lib/pg_sqlguard_runtime
%{pginstdir}/share/extension/pg_sqlguard*
%doc %{_docdir}/%{name}
