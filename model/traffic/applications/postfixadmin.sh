# PostfixAdmin: its installer runs every schema upgrade, then domains and mailboxes are managed.
php_with postfixadmin
export PORT=$(free_port)
site=$PWD/root/usr/share/postfixadmin
find "$site" -maxdepth 1 -type l -delete
mkdir -p "$site/templates_c"
grep -v dbconfig root/etc/postfixadmin/config.inc.php >"$site/config.inc.php"
cat >"$site/config.local.php" <<PHP
<?php
\$CONF = [
    'configured' => true, 'database_type' => 'pgsql', 'database_host' => '$PGHOST', 'database_port' => '$PGPORT',
    'database_user' => 'postgres', 'database_password' => '', 'database_name' => 'postgres', 'encrypt' => 'md5',
    'emailcheck_resolve_domain' => 'NO', 'sendmail' => 'NO', 'smtp_port' => '$PORT', 'smtp_server' => '127.0.0.1',
    'password_validation' => [], 'page_size' => '5', 'quota' => 'YES', 'used_quotas' => 'YES', 'vacation' => 'YES',
    'aliases' => '50', 'mailboxes' => '50', 'domain_quota_default' => '0', 'maxquota' => '0',
    'default_aliases' => [],
] + \$CONF;
PHP
php "$site/public/upgrade.php" >setup.log
# setup.php adds this row, which stands for every domain.
psql -Xqc "INSERT INTO domain (domain) VALUES ('ALL')"
php "$site/scripts/postfixadmin-cli.php" admin add ann@mail.invalid --superadmin 1 --active 1 \
    --password recording --password2 recording >>setup.log
serve_php -t "$site/public"
drive postfixadmin
