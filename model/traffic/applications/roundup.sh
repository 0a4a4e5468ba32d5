# Roundup's classic tracker through its web pages and REST API, upgraded half way.
export PORT=$(free_port)
rm -rf venv
pypi roundup==2.2.0 psycopg2-binary==2.9.10 'setuptools<80'
rm -rf tracker classic
# This release installs its templates where it does not look for them.
cp -r "$(find venv -type d -name classic -print -quit)" .
roundup-admin -i tracker install classic postgresql \
    "rdbms_host=$PGHOST,rdbms_port=$PGPORT,rdbms_user=postgres,tracker_web=http://127.0.0.1:$PORT/,mail_domain=tracker.invalid,mail_host=invalid,mail_debug=mail.log,web_login_attempts_min=0" >/dev/null
roundup-admin -i tracker initialise recording
application='
import os
from wsgiref.simple_server import make_server
from roundup.cgi.wsgi_handler import RequestDispatcher
make_server("127.0.0.1", int(os.environ["PORT"]), RequestDispatcher("tracker")).serve_forever()'
serve python -c "$application"
drive roundup
stop_serving

pypi roundup==2.5.0
roundup-admin -i tracker migrate
roundup-admin -i tracker reindex >/dev/null
serve python -c "$application"
SEED=1 drive roundup
