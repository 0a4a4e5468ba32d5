# Django's own ORM tests, less those that try injections.
sdist django==5.2.7
pypi django==5.2.7 psycopg2-binary==2.9.10
cd src/tests
cat >recording.py <<'PY'
import os
from django.test.runner import DiscoverRunner
from django.test.utils import iter_test_cases

server = {"ENGINE": "django.db.backends.postgresql", "USER": "postgres",
          "HOST": os.environ["PGHOST"], "PORT": os.environ["PGPORT"]}
DATABASES = {"default": {**server, "NAME": "one"}, "other": {**server, "NAME": "two"}}
SECRET_KEY = "recording"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
USE_TZ = False
TEST_RUNNER = "recording.Runner"

class Runner(DiscoverRunner):
    def build_suite(self, *args, **kwargs):
        tests = iter_test_cases(super().build_suite(*args, **kwargs))
        unwanted = ("inject", "malicious", "forbidden")
        return self.test_suite(t for t in tests if not any(w in t.id().lower() for w in unwanted))
PY
for_at_most 100 python runtests.py --settings recording --parallel 1 --noinput \
    queries expressions expressions_case expressions_window aggregation aggregation_regress \
    annotations lookup or_lookups xor_lookups extra_regress db_functions filtered_relation \
    postgres_tests model_fields.test_jsonfield raw_query ordering update
