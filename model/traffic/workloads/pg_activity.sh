# The queries behind each of pg_activity's screens.
pypi pg_activity==3.5.1 psycopg2-binary==2.9.10
shop_schema
python - <<'PY'
import os
from pgactivity import cli, data
from pgactivity.types import Filters
for flags in ([], ["--min-duration", "1", "--filter", "dbname:post"]):
    options = cli.get_parser().parse_args(flags)
    source = data.Data.pg_connect(min_duration=options.minduration, host=os.environ["PGHOST"],
                                  port=int(os.environ["PGPORT"]),
                                  filters=Filters.from_options(options.filters))
    source.pg_is_local()
    source.pg_get_server_information()
    for mode in (1, 2, 3):
        source.pg_get_activities(mode)
        source.pg_get_waiting(mode)
        source.pg_get_blocking(mode)
PY
