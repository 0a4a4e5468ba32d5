# MediaWiki's pages, API and jobs. Debian has one release, so the upgrade adds bundled extensions.
php_with mediawiki
export PORT=$(free_port) MW_INSTALL_PATH=$PWD/root/usr/share/mediawiki
wiki=$MW_INSTALL_PATH
find "$wiki" -maxdepth 1 -type l -lname '/*' -delete
rm -f "$wiki/LocalSettings.php"
maintain() { for_at_most 40 php "$wiki/maintenance/$1.php" "${@:2}" >/dev/null; }
maintain install --dbtype postgres --dbserver "$PGHOST" --dbport "$PGPORT" --dbname wiki \
    --dbuser postgres --dbpass unused --installdbuser postgres --installdbpass unused --scriptpath '' \
    --pass recording-only-1 --server "http://127.0.0.1:$PORT" --confpath "$wiki" Demo Ann
cat >>"$wiki/LocalSettings.php" <<PHP
\$wgPingback = \$wgEnableEmail = \$wgUseInstantCommons = false;
\$wgRateLimits = [];
\$wgCacheDirectory = '$PWD/cache';
\$wgWatchlistExpiry = \$wgRCWatchCategoryMembership = true;
\$wgGroupPermissions['sysop']['deleterevision'] = true;
PHP
for user in Bob Carla Dmitri Eve; do maintain createAndPromote $user recording-only-1; done
serve_php -t "$wiki"
drive mediawiki
for script in runJobs updateSpecialPages refreshLinks 'initSiteStats --update' 'dumpBackup --full -q' \
    cleanupTitles namespaceDupes 'recountCategories --mode all' purgeExpiredUserrights; do
    maintain $script
done
stop_serving

cat >>"$wiki/LocalSettings.php" <<PHP
\$wgExtensionDirectory = '$wiki/extensions-core';
wfLoadExtensions(["AbuseFilter", "CategoryTree", "Nuke", "ReplaceText", "PageImages"]);
PHP
maintain update --quick
serve_php -t "$wiki"
SEED=1 drive mediawiki
maintain runJobs
