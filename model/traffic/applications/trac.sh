# Trac, with a plain ticket workflow and custom fields. No older release runs on Python 3.
pypi trac==1.6 psycopg2-binary==2.9.10 'setuptools<80'
export PORT=$(free_port)
rm -rf site
cat >options.ini <<INI
[ticket-custom]
platform = select
platform.options = linux|mac|windows
customer = text
due = time
billable = checkbox
[components]
tracopt.ticket.* = enabled
[project]
admin_trac_url =
INI
trac-admin site initenv --config=options.ini demo "postgres://postgres@$PGHOST:$PGPORT/postgres" >/dev/null
trac-admin site >/dev/null <<COMMANDS
permission add ann TRAC_ADMIN
permission add bob TICKET_ADMIN
component add ui ann
version add 3.0
milestone rename milestone4 later
priority order major up
COMMANDS
for user in ann bob; do
    echo "$user:{SHA}$(printf recording | openssl sha1 -binary | base64)"
done >passwords
serve tracd -s -b 127.0.0.1 -p "$PORT" --basic-auth='*,passwords,demo' site
drive trac
trac-admin site session purge 2020-01-01
trac-admin site upgrade
