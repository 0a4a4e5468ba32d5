# Ibis compiles data-frame expressions into nested analytical queries.
pypi 'ibis-framework[postgres]==9.5.0' --no-deps
pypi atpublic parsy python-dateutil pytz 'sqlglot==25.20.2' toolz typing_extensions 'pandas<3' \
    'pyarrow<18' pyarrow-hotfix rich psycopg2-binary==2.9.10 packaging
shop_schema
python - <<'PY'
import os, random, ibis
from ibis import _
db = ibis.connect(os.environ["URL"])
db.list_tables(), db.list_databases(), db.list_catalogs(), db.current_database
c = db.table("customers").drop("profile")
o = db.sql("SELECT id AS order_id, customer_id, total::float8 AS total, placed FROM orders")
base = c.join(o, c.id == o.customer_id)
steps = [
    lambda t: t.filter(_.name.contains("O'N") | (_.total > 20)), lambda t: t.filter(_.id.isin([])),
    lambda t: t.filter(ibis.literal(True)), lambda t: t.filter(_.total > _.total.mean()),
    lambda t: t.filter(_.name.substr(0, 1).upper() == "C"), lambda t: t.filter(_.name.re_search(r"\d+")),
    lambda t: t.filter(_.id.notin(o.filter(_.total < 9).customer_id)), lambda t: t.drop_null(["city"]),
    lambda t: t.mutate(city=_.city.fill_null("n/a").capitalize()), lambda t: t.union(t.filter(_.active)),
    lambda t: t.mutate(total=(_.total > 100).ifelse(_.total * 0.9, _.total).clip(1, 300)),
    lambda t: t.difference(t.filter(_.city == "Oslo")), lambda t: t.anti_join(o.limit(3), "order_id"),
    lambda t: t.mutate(run=_.total.cumsum(order_by="placed", group_by="city")), lambda t: t.sample(0.5),
    lambda t: t.mutate(band=_.total.bucket([0, 10, 100]), day=_.placed.day_of_week.full_name()),
    lambda t: t.mutate(code=_.name.ascii_str(), part=_.name.split(" ")[0]), lambda t: t.distinct(on="name"),
]
endings = [
    lambda t: t.count(), lambda t: t.order_by(_.total.desc()).limit(5), lambda t: t.city.value_counts(),
    lambda t: t.group_by("city").agg(n=_.id.nunique(), paid=_.total.sum(where=_.active)),
    lambda t: t.select("total", "city").describe(), lambda t: t.select("id", "city").info(),
    lambda t: t.name.topk(3), lambda t: t.name.group_concat(", "), lambda t: t.total.quantile(0.9),
    lambda t: t.select("name", "id", "order_id").pivot_longer(["id", "order_id"]),
]
random.seed(0)
for _round in range(150):
    try:
        table = base
        for step in random.sample(steps, random.randint(0, 2)):
            table = step(table)
        random.choice(endings)(table).execute()
    except Exception as error:
        print(str(error)[:80])
PY
