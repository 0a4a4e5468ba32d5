# Gitea's API and pages, with an upgrade by one patch release half way.
export PORT=$(free_port)
. "$TRAFFIC/setup/gitea.sh"
cat >>"$site/app.ini" <<INI
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $PORT
ROOT_URL = http://127.0.0.1:$PORT/
[security]
DISABLE_WEBHOOKS = true
[service]
ENABLE_REVERSE_PROXY_AUTHENTICATION_API = true
[repository]
DISABLE_MIGRATIONS = true
[mirror]
ENABLED = false
[openid]
ENABLE_OPENID_SIGNIN = false
INI
for version in 1.25.4 1.25.5; do
    mkdir -p $version
    (cd $version && conda_forge gitea=$version)
    cp $version/conda/bin/gitea "$site"
    (
        cd "$site"
        "${gitea[@]}" migrate
        [ $version = 1.25.5 ] || for user in ann bob carla dmitri eve; do
            add_gitea_user $user "$user@mail.invalid"
        done
        serve "${gitea[@]}" web
        SEED=$version drive gitea
        for_at_most 30 "${gitea[@]}" doctor check --run check-db-consistency
    )
done
rm -rf "$site"
