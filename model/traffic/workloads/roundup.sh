# Roundup's hyperdatabase: the classic tracker's schema, filters and full-text search.
pypi roundup==2.4.0 psycopg2-binary==2.9.10
rm -rf tracker
roundup-admin -i tracker install classic postgresql \
    "rdbms_host=$PGHOST,rdbms_port=$PGPORT,rdbms_user=postgres,tracker_web=http://127.0.0.1/,mail_domain=tracker.invalid,mail_host=invalid,mail_debug=mail.log" >/dev/null
roundup-admin -i tracker initialise recording
python - <<'PY'
import random
from roundup import instance
db = instance.open("tracker").open("admin")
db.tx_Source = "cli"
db.keyword.create(name="ui"), db.keyword.create(name="db")
for n in range(5):
    issue = db.issue.create(title=f"Can't save draft {n}", priority="1", keyword=["1"])
    db.issue.set(issue, status="2", keyword=["2"], assignedto="1")
db.commit()
filters = {"title": ["draft", "can't save"], "status": [["1", "2"], ["-1"], ["-1", "2"], []],
           "keyword": [["1"], ["-1"], ["1", "2", "-3"], ["1", "-2"], ["1", "-2", "2", "-4"]], "creation": ["-1w;"],
           "assignedto.username": ["adm"], "id": [["1", "2"]], "nosy.roles": ["Admin"]}
random.seed(0)
for _ in range(150):
    spec = {key: random.choice(filters[key]) for key in random.sample(list(filters), random.randint(1, 3))}
    db.issue.filter(None, spec, random.choice([[], [("-", "activity")], [("+", "priority")], [("+", "keyword")]]))
db.indexer.search(["draft", "save"], db.issue), db.issue.find(keyword="2", status="2"), db.issue.history("1")
db.issue.retire("1"), db.issue.restore("1"), db.issue.destroy("2"), db.commit()
PY
