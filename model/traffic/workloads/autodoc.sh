# postgresql_autodoc reading a schema.
debian postgresql-autodoc
shop_schema
postgresql_autodoc -d postgres -h "$PGHOST" -p "$PGPORT" -u postgres -t html \
    -l root/usr/share/postgresql-autodoc || true
