# Tiny Tiny RSS: feeds are updated, filtered, searched and read. Debian has one release.
# It refuses to run as root, and another user may not reach this folder.
cd "$(mktemp -d)"
php_with tt-rss
export PORT=$(free_port)
site=$PWD/root/usr/share/tt-rss/www
find "$site" -maxdepth 1 -type l -delete
mkdir -p "$site"/{feed-icons,plugins.local/made_up} cache/{images,upload,export,feeds}
sed -e "s|include_once.*|[\$dbtype, \$dbserver, \$dbport] = ['pgsql', '$PGHOST', '$PGPORT']; \$dbuser = \$dbname = \$dbpass = 'postgres';|" \
    -e "s|%SELF_URL_PATH|http://127.0.0.1:$PORT/|; s|/var/[a-z]*/tt-rss|$PWD/cache|" \
    -e "s|\(CHECK_FOR_UPDATES',\) true|\1 false|; s|auth_internal,|& made_up,|; s|'syslog'|''|" \
    root/etc/tt-rss/config.php >"$site/config.php"
# A plugin supplies the feeds, so that nothing is fetched.
cat >"$site/plugins.local/made_up/init.php" <<'PHP'
<?php
class Made_Up extends Plugin {
    function about() { return [1.0, 'Made-up feeds', '', true]; }
    function api_version() { return 2; }
    function init($host) { $host->add_hook($host::HOOK_FETCH_FEED, $this); }
    function hook_fetch_feed(...$ignored) {
        $words = ['budget', 'release', 'network', "can't", 'union', 'crash', 'mail', 'report'];
        $items = '';
        foreach (range(1, 6) as $_) {
            shuffle($words);
            $items .= "<item><guid>" . rand() . "</guid><title>$words[0] $words[1]</title><category>$words[2]</category>"
                . "<link>http://news.invalid/</link><description>" . implode(' ', $words) . "</description></item>";
        }
        return "<rss version='2.0'><channel><title>News</title>$items</channel></rss>";
    }
}
PHP
# Debian's installer sends the schema in this way too.
psql -Xqf root/usr/share/dbconfig-common/data/tt-rss/install/pgsql >/dev/null 2>&1
unlogged_psql <<SQL
DELETE FROM ttrss_feeds;
INSERT INTO ttrss_feed_categories (owner_uid, title) VALUES (1, 'Work'), (1, 'Home');
INSERT INTO ttrss_feeds (id, owner_uid, title, feed_url, cat_id, favicon_last_checked)
SELECT n, 1, 'Feed ' || n, 'http://127.0.0.1:$PORT/' || n, nullif(n % 3, 0), '2100-01-01' FROM generate_series(1, 6) n;
SQL
php=(php -d allow_url_fopen=1 -d display_errors=0 -d zend_extension=opcache -d opcache.enable_cli=1)
if [ "$(id -u)" = 0 ]; then
    chown -R nobody .
    php=(setpriv --reuid nobody --regid nogroup --clear-groups "${php[@]}")
fi
serve "${php[@]}" -S "127.0.0.1:$PORT" -t "$site"
drive tiny_tiny_rss
stop_serving
rm -rf "$PWD"
