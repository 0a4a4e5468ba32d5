# Roundcube: web mail with its caches in the database, and its address book. Debian has one release.
# Without lighttpd, the package would bring Apache.
php_with roundcube-core roundcube-pgsql lighttpd
pypi pymap==0.36.7
imap_port=$(free_port)
export PORT=$(free_port) ROUNDCUBE_CONFIG_DIR=$PWD/root/etc/roundcube
relocate '/var/lib/roundcube|/usr/share/roundcube' root/usr/share/roundcube root/var/lib/roundcube
cat >"$ROUNDCUBE_CONFIG_DIR/config.inc.php" <<PHP
<?php
\$config = [
    'db_dsnw' => '${URL/postgresql/pgsql}', 'imap_host' => '127.0.0.1:$imap_port', 'smtp_host' => '127.0.0.1:$imap_port',
    'imap_cache' => 'db', 'messages_cache' => 'db', 'des_key' => 'a key for this recording', 'plugins' => [],
    'enable_spellcheck' => false, 'addressbook_pagesize' => 10, 'mail_domain' => 'mail.invalid', 'log_driver' => 'stdout',
];
PHP
psql -Xqf root/usr/share/roundcube/SQL/postgres.initial.sql
timeout 900 pymap --host 127.0.0.1 --port "$imap_port" --no-tls --no-service managesieve --no-service admin \
    dict --demo-data --demo-user ann --demo-password recording >imap.log 2>&1 &
imap=$!
until (: <>"/dev/tcp/127.0.0.1/$imap_port") 2>/dev/null; do kill -0 $imap; sleep 0.5; done
serve_php -t root/usr/share/roundcube
trap 'stop_serving; kill $imap' EXIT
drive roundcube
php root/usr/share/roundcube/bin/gc.sh
php root/usr/share/roundcube/bin/cleandb.sh
