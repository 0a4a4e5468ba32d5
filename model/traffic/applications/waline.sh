# Waline: comments, reactions and moderation for a blog.
node_packages @waline/vercel@1.32.3
export PORT=$(free_port) PG_HOST=$PGHOST PG_PORT=$PGPORT PG_DB=postgres PG_USER=postgres JWT_TOKEN=recording
# Without AKISMET_KEY=false, each comment would be sent to a spam filter on the internet.
export AKISMET_KEY=false IPQPS=0 LEVELS=0,10,20 FORBIDDEN_WORDS=crash MARKDOWN_TEX=false TMPDIR=$PWD
# The package has no schema.
stamps='createdat timestamp DEFAULT now(), updatedat timestamp DEFAULT now()'
unlogged_psql <<SQL
CREATE TABLE wl_comment (
    id serial PRIMARY KEY, user_id int, comment text, insertedat timestamp DEFAULT now(), ip text, link text, mail text,
    nick text, pid int, rid int, sticky numeric, status text, "like" int, ua text, url text, $stamps
);
CREATE TABLE wl_counter (id serial PRIMARY KEY, time int, $(printf 'reaction%s int, ' {0..8}) url text, $stamps);
CREATE TABLE wl_users (
    id serial PRIMARY KEY, display_name text, email text, password text, type text, label text, url text, avatar text,
    $(printf '%s text, ' github twitter facebook google weibo qq) "2fa" text, $stamps
);
SQL
serve node -e "require('http').createServer(require('@waline/vercel')()).listen($PORT, '127.0.0.1')"
drive waline
