# Cube builds the queries behind dashboards from a data model. It is upgraded half way.
company_schema
export PORT=$(free_port) NODE_ENV=production CUBEJS_TELEMETRY=false CUBEJS_CACHE_AND_QUEUE_DRIVER=memory
export CUBEJS_DB_TYPE=postgres CUBEJS_DB_HOST=$PGHOST CUBEJS_DB_PORT=$PGPORT CUBEJS_DB_NAME=postgres CUBEJS_DB_USER=postgres
for version in 0.29.57 0.31.69; do (
    mkdir -p $version/schema && cd $version
    node_packages @cubejs-backend/{server,postgres-driver}@$version
    cp "$TRAFFIC/applications/cube_model.js" schema
    # Cube's own server would listen on every address.
    cat >server.js <<JS
const app = require('express')();
app.use(require('express').json());
const { CubejsServerCore } = require('@cubejs-backend/server-core');
const options = { apiSecret: 'recording', schemaPath: 'schema', checkAuth() {}, scheduledRefreshTimer: false, telemetry: false };
new CubejsServerCore(options).initApp(app).then(() => app.listen($PORT, '127.0.0.1'));
JS
    serve node server.js
    SEED=$version drive cube
); done
