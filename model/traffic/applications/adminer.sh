# Adminer: browsing, searching, editing and altering tables. Debian has one release.
php_with adminer
company_schema
export PORT=$(free_port)
cat >index.php <<PHP
<?php
function adminer_object() {
    return new class extends Adminer {
        function credentials() { return ['$PGHOST:$PGPORT', 'postgres', '']; }
        function login(\$login, \$password) { return true; }
    };
}
require '$PWD/root/usr/share/adminer/adminer.php';
PHP
serve_php index.php
drive adminer
