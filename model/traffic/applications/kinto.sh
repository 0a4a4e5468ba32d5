# Kinto: a store of JSON records with sharing and history. It is upgraded half way.
export PORT=$(free_port)
cat >kinto.ini <<INI
[server:main]
use = egg:waitress#main
listen = 127.0.0.1:$PORT

[app:main]
use = egg:kinto
kinto.includes = kinto.plugins.history
multiauth.policies = basicauth
multiauth.policy.basicauth.use = kinto.core.authentication.BasicAuthAuthenticationPolicy
kinto.userid_hmac_secret = recording
kinto.bucket_create_principals = system.Authenticated
$(for part in storage cache permission; do
    echo "kinto.${part}_backend = kinto.core.$part.postgresql"
    echo "kinto.${part}_url = ${URL/postgresql/postgresql+psycopg2}"
done)
INI
for version in 18.1.0 21.1.1; do
    pypi kinto==$version psycopg2-binary 'sqlalchemy<2.1' zope.sqlalchemy pyramid==2.0.2 pyramid-multiauth==1.0.2 'setuptools<80'
    kinto migrate --ini kinto.ini
    serve kinto start --ini kinto.ini
    SEED=$version drive kinto
    stop_serving
done
