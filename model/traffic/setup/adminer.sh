# Installs Adminer, with an index.php that logs in to the recording server.
php_with adminer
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
