# Only the guard's files, for CloudNativePG to mount. The build's context is a folder with the tarball:
#   docker build -f packaging/extension.Dockerfile -t pg-sqlguard:18 build/packages
FROM scratch AS tarball
ARG PG_MAJOR=18
ADD pg_sqlguard-*-pg${PG_MAJOR}-linux-*.tar.gz /

FROM scratch
COPY --from=tarball /pg_sqlguard-*/pg*/pg_sqlguard.so /lib/
COPY --from=tarball /pg_sqlguard-*/pg*/pg_sqlguard_runtime /lib/pg_sqlguard_runtime/
COPY --from=tarball /pg_sqlguard-*/pg*/extension /share/extension/
COPY --from=tarball /pg_sqlguard-*/doc/*LICEN* /licenses/
