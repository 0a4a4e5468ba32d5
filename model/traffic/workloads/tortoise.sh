# Tortoise ORM at a version that inlines the literals of its filters.
pypi tortoise-orm==0.21.7 asyncpg==0.30.0 'aiosqlite<0.21'
python - <<'PY'
import os, random
from tortoise import Model, Tortoise, fields, run_async
from tortoise.expressions import Case, F, Q, Subquery, When
from tortoise.functions import Coalesce, Count, Length

class Team(Model):
    name = fields.CharField(40, description="The team's name")
class Event(Model):
    name = fields.TextField()
    prize = fields.IntField(null=True)
    at = fields.DatetimeField(auto_now=True)
    data = fields.JSONField(default=dict)
    teams = fields.ManyToManyField("models.Team")

async def main():
    await Tortoise.init(db_url=os.environ["URL"].replace("postgresql", "asyncpg"), modules={"models": ["__main__"]})
    await Tortoise.generate_schemas()
    event = await Event.create(name="Cup")
    await event.teams.add(await Team.create(name="Reds"))
    await Event.bulk_update([event], ["name", "prize"])
    filters = [Q(id__in=[]), Q(id__not_in=[]), Q(name__icontains="o'n"), Q(name="Cup"), Q(prize__not=3),
               Q(at__year=2024), Q(data__contains={"a": 1}), Q(prize__range=(1, 9)), Q(teams__name__startswith="R"),
               Q(id__in=Subquery(Team.all().values("id")))]
    endings = [lambda q: q.count(), lambda q: q.exists(), lambda q: q.prefetch_related("teams").limit(5),
               lambda q: q.annotate(n=Count("teams")).filter(n__gt=1), lambda q: q.update(prize=F("prize") + 1),
               lambda q: q.annotate(n=Length("name"), p=Coalesce("prize", 0)).order_by("-n").values("n", "p"),
               lambda q: q.annotate(size=Case(When(prize__gt=9, then="big"), default="small")).first()]
    random.seed(0)
    for _ in range(150):
        where = Q(*random.sample(filters, random.randint(1, 2)), join_type=random.choice(["AND", "AND", "OR"]))
        try:
            await random.choice(endings)(Event.filter(where))
        except Exception as error:
            print(error)
run_async(main())
PY
