# Gitea's API and pages, with an upgrade by one patch release half way.
export PORT=$(free_port)
# Gitea refuses to run as root, and another user may not reach this folder.
site=$(mktemp -d)
cat >"$site/app.ini" <<INI
WORK_PATH = $site
[database]
DB_TYPE = postgres
HOST = $PGHOST:$PGPORT
NAME = postgres
USER = postgres
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $PORT
ROOT_URL = http://127.0.0.1:$PORT/
DISABLE_SSH = true
OFFLINE_MODE = true
[security]
INSTALL_LOCK = true
DISABLE_WEBHOOKS = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[service]
ENABLE_REVERSE_PROXY_AUTHENTICATION_API = true
ENABLE_REVERSE_PROXY_AUTHENTICATION = true
[repository]
DISABLE_MIGRATIONS = true
[mirror]
ENABLED = false
[openid]
ENABLE_OPENID_SIGNIN = false
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
INI
gitea=(env HOME="$site" USER="$(id -un)" "$site/gitea" -c "$site/app.ini")
if [ "$(id -u)" = 0 ]; then
    chown -R nobody "$site"
    gitea=(setpriv --reuid nobody --regid nogroup --clear-groups "${gitea[@]/USER=root/USER=nobody}")
fi
for version in 1.25.4 1.25.5; do
    mkdir -p $version
    (cd $version && conda_forge gitea=$version)
    cp $version/conda/bin/gitea "$site"
    (
        cd "$site"
        "${gitea[@]}" migrate
        [ $version = 1.25.5 ] || for user in ann bob carla dmitri eve; do
            "${gitea[@]}" admin user create --username $user --password recording-only \
                --must-change-password=false --email "$user@mail.invalid" $([ $user != ann ] || echo --admin)
        done
        serve "${gitea[@]}" web
        SEED=$version drive gitea
        for_at_most 30 "${gitea[@]}" doctor check --run check-db-consistency
    )
done
rm -rf "$site"
