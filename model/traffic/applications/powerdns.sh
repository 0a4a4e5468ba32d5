# PowerDNS: zones are kept through its API and pdnsutil, signed and queried. Debian has one release.
debian pdns-server pdns-backend-pgsql
export PORT=$(free_port) DNS_PORT=$(free_port)
cat >pdns.conf <<CONF
launch=gpgsql
module-dir=$LD_LIBRARY_PATH/pdns
socket-dir=$(mktemp -d)
gpgsql-host=$PGHOST
gpgsql-port=$PGPORT
gpgsql-user=postgres
gpgsql-dbname=postgres
gpgsql-dnssec=yes
local-address=127.0.0.1
local-port=$DNS_PORT
api=yes
api-key=recording
webserver-address=127.0.0.1
webserver-port=$PORT
security-poll-suffix=
CONF
psql -Xqf root/usr/share/pdns-backend-pgsql/schema/schema.pgsql.sql
serve root/usr/sbin/pdns_server --config-dir="$PWD"
drive powerdns
rm -r "$(sed -n 's/^socket-dir=//p' pdns.conf)"
