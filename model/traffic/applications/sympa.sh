# Sympa's web pages and commands for mailing lists. Debian has one release.
cd "$(mktemp -d)"
debian sympa libdbd-pg-perl lighttpd
export PORT=$(free_port)
code=(root/usr/{lib/sympa/bin,lib/cgi-bin/sympa,share/sympa/lib})
relocate '/(etc|etc/mail|run|var/lib|var/spool|usr/lib|usr/share)/sympa' "${code[@]}"
mkdir -p root/{etc/sympa/sympa,run/sympa,var/spool/sympa,var/lib/sympa/{list_data,arc,bounce,css,pictures}}
cat >root/etc/sympa/sympa/sympa.conf <<CONF
domain mail.invalid
listmaster ann@mail.invalid
wwsympa_url http://127.0.0.1:$PORT/sympa
db_type PostgreSQL
db_host $PGHOST
db_port $PGPORT
db_name postgres
db_user postgres
sendmail /bin/true
sendmail_aliases none
create_list intranet
password_hash md5
CONF
hand_over "$PWD"
sed -i "/constant USER/s/'sympa'/'$(stat -c %U .)'/; /constant GROUP/s/'sympa'/'$(stat -c %G .)'/" root/usr/share/sympa/lib/Sympa/Constants.pm
sympa() { "${unprivileged[@]}" perl root/usr/lib/sympa/bin/sympa.pl "$@"; }
sympa --health_check
unlogged_psql -c "INSERT INTO user_table (email_user, password_user)
    SELECT unnest('{ann,bob,carla,dmitri,eve}'::text[]) || '@mail.invalid', md5('recording')"
for list in news:news-letter staff:private_working_group help:hotline talk:discussion_list forum:public_web_forum; do
    echo "<list><listname>${list%:*}</listname><type>${list#*:}</type><subject>About ${list%:*}</subject>
        <description>For ${list%:*}</description><status>open</status><topic>computing</topic>
        <owner multiple='1'><email>bob@mail.invalid</email></owner></list>" >list.xml
    sympa create --input_file="$PWD/list.xml" mail.invalid
done
serve_lighttpd "$PWD" "fastcgi.server = (\"/sympa\" => ((\"host\" => \"127.0.0.1\", \"port\" => $(free_port),
    \"check-local\" => \"disable\", \"max-procs\" => 1, \"bin-path\" => \"$PWD/root/usr/lib/cgi-bin/sympa/wwsympa.fcgi\")))"
for round in 1 2; do
    SEED=$round drive sympa
    sympa dump mail.invalid
    sympa sync_list_db
done
stop_serving
rm -rf "$PWD"
