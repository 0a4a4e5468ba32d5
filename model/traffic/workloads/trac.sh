# Trac's ticket queries, stock reports, search and timeline, through its WSGI entry point.
pypi trac==1.6 psycopg2-binary==2.9.10 'setuptools<80'
rm -rf site
trac-admin site initenv demo "postgres://postgres@$PGHOST:$PGPORT/postgres" >/dev/null
for command in 'permission add alice TRAC_ADMIN' 'component add ui alice' 'version add 3.0' \
    'milestone rename milestone4 later' 'component rename ui web' 'session list' 'wiki list' \
    'priority order major up' 'wiki rename SandBox Scratch' 'session purge 2020-01-01'; do
    trac-admin site $command >/dev/null || true
done
python - <<'PY'
import io, itertools, random
from wsgiref.util import setup_testing_defaults
from trac.env import Environment
from trac.ticket.model import Ticket
from trac.web.main import dispatch_request

env = Environment("site")
env.config.set("ticket-custom", "platform", "text")
env.config.save()
env = Environment("site")
for n in range(8):
    ticket = Ticket(env)
    ticket.populate({"summary": f"Can't save draft {n}", "reporter": "alice", "status": "new",
                     "owner": "alice", "milestone": "milestone1", "platform": "linux"})
    ticket.insert()
    ticket["status"] = "accepted"
    ticket.save_changes("bob", "It's reproducible -- see the log")

def get(url):
    path, _, query = url.partition("?")
    request = {"PATH_INFO": path, "QUERY_STRING": query, "REMOTE_USER": "alice",
               "trac.env_path": "site", "wsgi.input": io.BytesIO()}
    setup_testing_defaults(request)
    list(dispatch_request(request, lambda *_: lambda _: None) or [])

for url in ["/wiki", "/timeline", "/roadmap", "/milestone/milestone1", "/ticket/1", "/report",
            "/search?q=draft", "/search?q=save+draft&ticket=on", "/wiki/RecentChanges",
            "/wiki/WikiStart?action=history", "/admin/ticket/milestones", "/prefs"]:
    get(url)
for n, option in itertools.product(range(1, 9), ["", "sort=ticket&asc=0", "max=2&page=2"]):
    get(f"/report/{n}?{option}")
filters = ["status=!closed", "owner=alice&owner=bob", "summary=~draft", "id=1-3,7", "milestone=",
           "platform=^lin", "keywords=~ui+-old", "time=2020-01-01..", "or&priority=major"]
random.seed(0)
for _ in range(40):
    order = random.choice(["order=priority", "group=milestone", "order=platform&desc=1"])
    get("/query?" + "&".join([*random.sample(filters, random.randint(1, 3)), order]))
PY
