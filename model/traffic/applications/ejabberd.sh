# ejabberd: accounts, contacts, chats, rooms and their archives. Debian has one release.
debian ejabberd erlang-p1-pgsql
export PORT=$(free_port) EJABBERD_CONFIG_PATH=$PWD/ejabberd.yml EJABBERD_LOG_PATH=$PWD/ejabberd.log
export ERL_LIBS=$PWD/root/usr/lib/$(uname -m)-linux-gnu
relocate /usr/lib/erlang root/usr/lib/erlang/bin/erl
cat >ejabberd.yml <<YML
hosts: [chat.invalid]
acme: {auto: false}
s2s_access: none
listen: [{port: $PORT, ip: 127.0.0.1, module: ejabberd_c2s}]
sql_type: pgsql
sql_server: $PGHOST
sql_port: $PGPORT
sql_database: postgres
sql_username: postgres
sql_pool_size: 2
default_db: sql
default_ram_db: sql
auth_method: sql
registration_timeout: infinity
modules:
  mod_blocking: {}
  mod_caps: {}
  mod_disco: {}
  mod_last: {}
  mod_mam: {default: always}
  mod_muc: {default_room_options: {mam: true, persistent: true}}
  mod_offline: {}
  mod_privacy: {}
  mod_private: {}
  mod_pubsub: {plugins: [flat, pep], access_createnode: all}
  mod_register: {}
  mod_roster: {versioning: true}
  mod_vcard: {search: true}
YML
# The manual has the schema loaded in this way.
psql -Xqf root/usr/share/ejabberd/sql/pg.sql
rm -rf mnesia
serve root/usr/lib/erlang/bin/erl -noinput +S 1 +sbwt none -mnesia dir "\"$PWD/mnesia\"" -s ejabberd
drive ejabberd
