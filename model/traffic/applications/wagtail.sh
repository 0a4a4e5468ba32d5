# Wagtail's starter site through its administration pages and API, upgraded half way.
export PORT=$(free_port) DJANGO_SUPERUSER_PASSWORD=recording
pypi wagtail==5.2.8 django==4.2.20 psycopg2-binary==2.9.10
rm -rf town
wagtail start town
cd town
cat >town/settings/local.py <<PY
from .base import INSTALLED_APPS
INSTALLED_APPS += ["django.contrib.postgres", "wagtail.contrib.search_promotions"]
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres", "CONN_MAX_AGE": 600}}
WAGTAIL_ENABLE_UPDATE_CHECK = False
WAGTAIL_GRAVATAR_PROVIDER_URL = None
WAGTAILEMBEDS_FINDERS = []
PY
cd ..
manage=(python town/manage.py)
"${manage[@]}" migrate -v0
"${manage[@]}" createsuperuser --noinput --username ann --email ann@mail.invalid
serve "${manage[@]}" runserver --noreload --nothreading "127.0.0.1:$PORT"
drive wagtail
stop_serving

pypi wagtail==6.3.1 django==5.1.4
for command in migrate update_index publish_scheduled rebuild_references_index; do
    "${manage[@]}" $command -v0
done
serve "${manage[@]}" runserver --noreload --nothreading "127.0.0.1:$PORT"
SEED=1 drive wagtail
