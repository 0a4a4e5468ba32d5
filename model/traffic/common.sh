# Read by every workload. Clients are installed in the working folder, build/traffic/NAME.
TRAFFIC=$(dirname "${BASH_SOURCE[0]}")
unset BASH_ENV
export DO_NOT_TRACK=1 SCARF_ANALYTICS=false NO_UPDATE_NOTIFIER=1 PIP_DISABLE_PIP_VERSION_CHECK=1
TOOLS=$PWD/../tools
unprivileged=()

# uv, because pip takes minutes on the larger applications.
pypi() {
    [ -x "$TOOLS/bin/uv" ] || python3 -m pip install -q --target "$TOOLS" uv
    [ -d venv ] || python3 -m venv --without-pip venv
    local index
    index=${PIP_INDEX_URL:-$(python3 -m pip config get global.index-url 2>/dev/null || true)}
    "$TOOLS/bin/uv" pip install -q --python venv/bin/python ${index:+--index-url "$index"} "$@"
    PATH=$PWD/venv/bin:$PATH
}

# Test suites ship only in source distributions. Unpacks into src/.
sdist() {
    [ -d src ] && return
    pypi pip setuptools wheel "${@:2}"
    python -m pip download -q --no-deps --no-build-isolation --no-binary :all: -d sdist "$1"
    mkdir src
    tar -xf sdist/*.tar.gz -C src --strip-components=1
}

node_packages() {
    [ -f package.json ] || echo '{"private": true}' >package.json
    npm install --silent --no-audit --no-fund --no-update-notifier --ignore-scripts -E "$@"
    PATH=$PWD/node_modules/.bin:$PATH
}

# Unpacks Debian packages into root/, so that no service starts and the system stays as it is.
debian() {
    if [ ! -d root ]; then
        mkdir -p debs/partial
        apt-get install -qqy --download-only --no-install-recommends -o Debug::NoLocking=1 \
            -o Dir::Cache::archives="$PWD/debs" "$@"
        for package in debs/*.deb; do dpkg -x "$package" root; done
    fi
    local usr=$PWD/root/usr arch
    arch=$(uname -m)-linux-gnu
    export PATH=$usr/bin:$PATH LD_LIBRARY_PATH=$usr/lib/$arch
    export PERL5LIB=$usr/share/perl5:$usr/lib/$arch/perl5/5.36
}

conda_forge() {
    [ -d conda ] || micromamba create -qy -p "$PWD/conda" -c conda-forge "$@"
    PATH=$PWD/conda/bin:$PATH
}

# A failing or unfinished test has still sent ordinary statements.
for_at_most() {
    timeout -k 5 "$@" || true
}

# A small schema for the clients that only inspect or query one.
shop_schema() {
    psql -Xq -v ON_ERROR_STOP=1 -f "$TRAFFIC/shop.sql"
}

# Takes further Debian packages.
php_with() {
    debian php8.2-cli php8.2-pgsql php8.2-mbstring php8.2-xml php8.2-intl "$@"
    export PHPRC=$PWD/php.ini
    {
        echo "extension_dir=$PWD/root/usr/lib/php/20220829"
        echo "include_path=.:$PWD/root/usr/share/php"
        printf 'extension=%s\n' pdo pgsql pdo_pgsql mbstring ctype iconv tokenizer dom xml \
            xmlreader intl fileinfo posix
    } >php.ini
    ln -sf php8.2 root/usr/bin/php
    # Debian's autoloaders name each other by absolute path.
    grep -rlZ --include='*.php' "['\"]/usr/share/php" root |
        xargs -0r sed -i "s|\(['\"]\)/usr/share/php|\1$PWD/root/usr/share/php|"
}

free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# Runs applications/NAME.py with the application's own Python, if it has one.
drive() {
    PYTHONPATH=$TRAFFIC/.. python3 -m "traffic.applications.$1" "${@:2}"
}

# Starts a server and waits until it listens on $PORT. It ends with stop_serving or with the script.
serve() {
    timeout 900 "$@" >>server.log 2>&1 &
    served=$!
    trap stop_serving EXIT
    for _ in $(seq 180); do
        (: <>"/dev/tcp/127.0.0.1/$PORT") 2>/dev/null && return
        kill -0 "$served" 2>/dev/null || break
        sleep 0.5
    done
    tail server.log >&2
    return 1
}

stop_serving() {
    kill "$served" 2>/dev/null || true
    wait "$served" || true
}

# Without the opcode cache, PHP compiles the whole application for each request.
serve_php() {
    rm -rf sessions && mkdir sessions
    serve php -d zend_extension=opcache -d opcache.enable_cli=1 -d session.save_path="$PWD/sessions" \
        -d allow_url_fopen=0 -d display_errors=0 -d log_errors=1 -d max_execution_time=20 \
        -d sendmail_path=/bin/true -d sys_temp_dir="$PWD/sessions" -S "127.0.0.1:$PORT" "$@"
}

# For data that the script sets up, since only the client's own statements belong in its recording.
unlogged_psql() {
    PGOPTIONS='-c log_statement=none' psql -Xq -v ON_ERROR_STOP=1 "$@"
}

company_schema() {
    unlogged_psql -f "$TRAFFIC/applications/company.sql"
}

# Debian's programs name their folders by absolute path, in their code and in links.
# Takes a pattern of those paths, and the files and folders that name them.
relocate() {
    grep -rlIZE "[ '\"(=]($1)" "${@:2}" | xargs -0r sed -i -E "s#([ '\"(=])($1)#\1$PWD/root\2#g"
    find "${@:2}" -lname '/*' ! -lname "$PWD/*" -printf '%p\0%l\0' |
        while IFS= read -rd '' link && IFS= read -rd '' target; do ln -sfn "$PWD/root$target" "$link"; done
}

# Takes the site's folder and further settings. Needs the package lighttpd.
serve_lighttpd() {
    cat >lighttpd.conf <<CONF
server.bind = "127.0.0.1"
server.port = $PORT
server.document-root = "$1"
server.modules = ("mod_setenv", "mod_cgi", "mod_fastcgi")
setenv.add-environment = ("PATH" => "$PATH", "PERL5LIB" => "$PERL5LIB")
$2
CONF
    serve "${unprivileged[@]}" root/usr/sbin/lighttpd -D -f lighttpd.conf -m "$PWD/root/usr/lib/lighttpd"
}

# For a program that refuses to run as root: hands over the folder, and sets `unprivileged` to a
# prefix for its commands. Another user may not reach the working folder, so use a temporary one.
hand_over() {
    unprivileged=(env HOME="$1" USER="$(id -un)")
    [ "$(id -u)" = 0 ] || return 0
    chown -R nobody:nogroup "$1"
    unprivileged=(setpriv --reuid nobody --regid nogroup --clear-groups env HOME="$1" USER=nobody)
}
