# Wagtail's migrations and its tests of page queries, search and the API.
pypi wagtail==6.3.1 django==5.1.4 psycopg2-binary==2.9.10 freezegun jinja2 python-dateutil
export DJANGO_SETTINGS_MODULE=wagtail.test.settings DATABASE_ENGINE=django.db.backends.postgresql
export DATABASE_NAME=cms DATABASE_USER=postgres DATABASE_HOST=$PGHOST DATABASE_PORT=$PGPORT
for_at_most 130 django-admin test --noinput wagtail.tests.test_page_queryset \
    wagtail.search.tests.test_postgres_backend wagtail.tests.test_page_permissions \
    wagtail.api.v2.tests.test_pages wagtail.admin.tests.test_reports_views
