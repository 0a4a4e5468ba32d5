# Makes Gitea's folder, $site, with the settings that keep it offline. $gitea runs it.
site=$(mktemp -d)
cat >"$site/app.ini" <<INI
WORK_PATH = $site
[database]
DB_TYPE = postgres
HOST = $PGHOST:$PGPORT
NAME = postgres
USER = postgres
[server]
DISABLE_SSH = true
OFFLINE_MODE = true
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[service]
ENABLE_REVERSE_PROXY_AUTHENTICATION = true
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
INI
hand_over "$site"
gitea=("${unprivileged[@]}" "$site/gitea" -c "$site/app.ini")

# Takes the name and the e-mail address. ann is the administrator.
add_gitea_user() {
    "${gitea[@]}" admin user create --username "$1" --email "$2" --password recording-only \
        --must-change-password=false $([ "$1" != ann ] || echo --admin)
}
