# MediaWiki inlines literals and names the caller in a comment. Installer, API and maintenance.
php_with mediawiki
wiki=$PWD/root/usr/share/mediawiki
find "$wiki" -maxdepth 1 -type l -lname '/*' -delete
rm -f "$wiki/LocalSettings.php"
cd "$wiki"
php maintenance/install.php --dbtype postgres --dbserver "$PGHOST" --dbport "$PGPORT" \
    --dbname wiki --dbuser postgres --dbpass unused --installdbuser postgres --installdbpass unused \
    --pass recording-only-1 --server http://127.0.0.1 --confpath "$wiki" Demo Admin
echo '$wgPingback = $wgEnableEmail = $wgUseInstantCommons = false;' >>LocalSettings.php
for page in "O'Neil" Oslo Template:Box Category:Cities Talk:Oslo Oslo; do
    echo "It's [[Oslo]] $RANDOM {{Box}} [[Category:Cities]] [[File:Map.png]] [[Missing]]" |
        php maintenance/edit.php -u Admin -s 'Tidy up' "$page"
done
echo "Oslo|Christiania" | php maintenance/moveBatch.php --u Admin
echo "O'Neil" | php maintenance/deleteBatch.php
for script in runJobs 'update --quick' updateSpecialPages refreshLinks rebuildrecentchanges \
    'initSiteStats --update' 'dumpBackup --full' cleanupTitles namespaceDupes 'recountCategories --mode all' \
    deleteOrphanedRevisions initEditCount purgeExpiredUserrights 'createAndPromote --sysop Ann recording-only-2'; do
    set -- $script
    for_at_most 20 php "maintenance/$1.php" "${@:2}" >/dev/null
done
cat >maintenance/browse.php <<'PHP'
<?php
require_once __DIR__ . '/Maintenance.php';
class Browse extends Maintenance {
    public function execute() {
        $context = RequestContext::getMain();
        $context->setUser(User::newFromName('Admin'));
        $query = (new ApiMain($context))->getModuleManager()->getModule('query')->getModuleManager();
        $shared = ['action' => 'query', 'titles' => 'Oslo|Christiania|Category:Cities', 'ucuser' => 'Admin|Ann',
            'srsearch' => 'oslo city', 'srwhat' => 'text', 'bltitle' => 'Oslo', 'eititle' => 'Template:Box',
            'cmtitle' => 'Category:Cities', 'iutitle' => 'File:Map.png', 'pssearch' => 'Os', 'ususers' => 'Ann'];
        foreach (['list', 'prop'] as $kind) foreach ($query->getNames($kind) as $name) {
            $context->setRequest(new FauxRequest([$kind => $name] + $shared));
            try { (new ApiMain($context))->execute(); } catch (Throwable $error) {}
        }
        $pages = MediaWiki\MediaWikiServices::getInstance()->getSpecialPageFactory();
        foreach (['Recentchanges', 'Recentchangeslinked/Christiania', 'Watchlist', 'Contributions/Admin', 'Log',
            'Log/delete', 'Listusers', 'Activeusers', 'Allpages', 'Prefixindex/O', 'Whatlinkshere/Oslo', 'Newpages',
            'BlockList', 'Listfiles', 'Newimages', 'Protectedpages', 'Statistics', 'Categories', 'Tags',
            'Undelete', 'DeletedContributions/Admin', 'Randompage', 'RandomInCategory/Cities'] as $name) {
            $context->setRequest(new FauxRequest());
            $context->setTitle($title = Title::newFromText("Special:$name"));
            try { $pages->executePath($title, $context); } catch (Throwable $error) {}
        }
    }
}
$maintClass = Browse::class;
require_once RUN_MAINTENANCE_IF_MAIN;
PHP
for_at_most 40 php maintenance/browse.php
