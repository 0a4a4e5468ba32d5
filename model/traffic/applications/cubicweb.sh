# A CubicWeb site with blogs and tags. It compiles its own query language to SQL.
pypi cubicweb==5.0.1 cubicweb-{web==1.6.2,blog==3.1.1,tag==3.1.1} psycopg2-binary==2.9.10 'setuptools<80'
export PORT=$(free_port) CW_MODE=user CW_INSTANCES_DIR=$PWD/instances CW_INSTANCES_DATA_DIR=$PWD/instances CW_RUNTIME_DIR=$PWD
rm -rf instances && mkdir instances
cubicweb-ctl create -aS web,blog,tag site >setup.log
sed -i "s/^db-host=/&$PGHOST/; s/^db-port=/&$PGPORT/; s/^db-user=.*/db-user=postgres/; s/^password=.*/password=recording/" instances/site/sources
sed -i "s|^#port=|port=$PORT|; s|^#base-url=|base-url=http://127.0.0.1:$PORT/|; s|=/tmp/site|=$PWD/site|; s/^undo-enabled=no/undo-enabled=yes/
    s/^default-recipients-mode=.*/default-recipients-mode=none/" instances/site/all-in-one.conf
cubicweb-ctl db-create -a site >>setup.log
serve cubicweb-ctl start site
drive cubicweb
