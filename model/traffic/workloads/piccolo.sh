# Piccolo: built-in migrations, schema reflection and queries on its playground's tables.
pypi 'piccolo[postgres]==1.22.0'
shop_schema
cat >piccolo_conf.py <<'PY'
import os
from piccolo.conf.apps import AppRegistry
from piccolo.engine.postgres import PostgresEngine
DB = PostgresEngine(config={"dsn": os.environ["URL"]})
APP_REGISTRY = AppRegistry(apps=["piccolo.apps.user.piccolo_app"])
PY
piccolo migrations forwards all
piccolo schema generate >/dev/null
python - <<'PY'
from piccolo.apps.playground.commands.run import Band, populate
from piccolo.query.functions import Count, Length, Upper
populate()
for where in [Band.name == "O'Neil", Band.manager.name.ilike("g%") | (Band.popularity > 5),
              Band.id.not_in([1, 2]), Band.manager.is_null(), Length(Band.name) > 3]:
    for query in [Band.select(Upper(Band.name), Band.manager.all_columns()).limit(5), Band.count(),
                  Band.exists(), Band.objects(Band.manager).first(), Band.select().lock_rows(),
                  Band.select(Band.manager, Count()).group_by(Band.manager),
                  Band.update({Band.popularity: Band.popularity + 1})]:
        try:
            query.where(where).run_sync()
        except Exception as error:
            print(error)
PY
