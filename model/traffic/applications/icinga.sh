# Icinga 2 writes check results to its IDO tables, and Icinga Web lists and filters them.
php_with icinga2-bin icinga2-ido-pgsql icingaweb2 icingaweb2-module-monitoring
echo extension=gettext >>php.ini
export PORT=$(free_port) ICINGAWEB_CONFIGDIR=$PWD/web ICINGAWEB_LIBDIR=$PWD/root/usr/share/icinga-php
export ICINGAWEB_STORAGEDIR=$PWD/state
share=$PWD/root/usr/share lib=$LD_LIBRARY_PATH/icinga2
psql -Xqf "$share/icinga2-ido-pgsql/schema/pgsql.sql" >/dev/null
psql -Xqf "$share/icingaweb2/schema/pgsql.schema.sql" >/dev/null
hash=$(php -r 'echo password_hash("recording", PASSWORD_BCRYPT, ["cost" => 4]);')
psql -Xqc "INSERT INTO icingaweb_user (name, active, password_hash) VALUES ('ann', 1, '$hash')"

rm -rf state web
mkdir -p state/cmd web/{enabledModules,modules/monitoring}
ln -s "$share/icingaweb2/modules/monitoring" web/enabledModules
ini() { printf '%s\n' "${@:2}" >"web/$1.ini"; }
ini config [global] config_resource=db "module_path=$share/icingaweb2/modules" [logging] log=php
ini resources [db] type=db db=pgsql "host=$PGHOST" "port=$PGPORT" dbname=postgres username=postgres password=x
ini authentication [db] backend=db resource=db
ini groups [db] backend=db resource=db
ini roles [admins] users=ann 'permissions=*'
ini modules/monitoring/backends [icinga] type=ido resource=db
ini modules/monitoring/commandtransports [icinga] transport=local "path=$PWD/state/cmd/icinga2.cmd"

# The built-in random check reports changing states without contacting anything.
cat >icinga2.conf <<CONF
object IdoPgsqlConnection "ido" { host = "$PGHOST"; port = $PGPORT; database = "postgres"; user = "postgres"; enable_ha = false }
object CheckerComponent "checker" {}
object NotificationComponent "notification" {}
object ExternalCommandListener "command" { command_path = "$PWD/state/cmd/icinga2.cmd" }
object CheckCommand "random" { import "random-check-command" }
object NotificationCommand "none" { command = ["/bin/true"] }
object UserGroup "admins" {}
object User "ann" { groups = ["admins"] }
for (kind in ["web", "db", "mail"]) {
    object HostGroup kind {}
    for (n in range(1, 4)) {
        object Host kind + n use (kind, n) {
            check_command = "random"; check_interval = 20s; groups = [kind]; vars.os = "Linux"; vars.rack = n
        }
    }
}
for (name in ["disk", "load", "backup"]) { object ServiceGroup name {} }
apply Service for (kind in ["disk", "load", "backup"]) {
    check_command = "random"; check_interval = 15s; max_check_attempts = 1; groups = [kind]; vars.team = "ops"
}
apply Notification "page" to Service { command = "none"; users = ["ann"]; assign where true }
CONF
LD_LIBRARY_PATH+=:$lib timeout -k 5 300 "$lib/sbin/icinga2" daemon -c icinga2.conf -DRunAsUser="$(id -un)" \
    -DRunAsGroup="$(id -gn)" -D{Data,Log,Cache,Spool,InitRun,Config}Dir="$PWD/state" >daemon.log 2>&1 &
daemon=$!
sleep 8
serve_php -t "$share/icingaweb2/public" "$share/icingaweb2/public/index.php"
drive icinga || status=$?
kill $daemon
wait $daemon || true
exit "${status:-0}"
