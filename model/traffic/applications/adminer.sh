# Adminer: browsing, searching, editing and altering tables. Debian has one release.
. "$TRAFFIC/setup/adminer.sh"
company_schema
export PORT=$(free_port)
serve_php index.php
drive adminer
