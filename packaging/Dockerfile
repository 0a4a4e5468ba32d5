# The official PostgreSQL image with the guard. The build's context is a folder with the tarball:
#   docker build -f packaging/Dockerfile --build-arg PG_MAJOR=18 -t postgres-sqlguard:18 build/packages
ARG PG_MAJOR=18
# The Alpine images have no glibc.
ARG BASE=docker.io/library/postgres:${PG_MAJOR}

FROM ${BASE} AS staging
ARG PG_MAJOR
ADD pg_sqlguard-*-pg${PG_MAJOR}-linux-*.tar.gz /tarball/
RUN DESTDIR=/staged PG_CONFIG=/usr/lib/postgresql/${PG_MAJOR}/bin/pg_config /tarball/*/install.sh \
    && mkdir /staged/usr/share/doc && cp -r /tarball/*/doc /staged/usr/share/doc/pg_sqlguard

FROM ${BASE}
COPY --from=staging /staged/usr/ /usr/
# Both apply only to a new data directory.
RUN echo "shared_preload_libraries = 'pg_sqlguard'" >> /usr/share/postgresql/postgresql.conf.sample \
    && echo 'CREATE EXTENSION pg_sqlguard;' > /docker-entrypoint-initdb.d/00-pg_sqlguard.sql
