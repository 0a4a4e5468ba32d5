# Parse Server, the back end of mobile applications, with an upgrade from 6 to 7 half way.
export PORT=$(free_port)
for version in 6.5.11 7.4.0; do (
    mkdir -p $version && cd $version
    node_packages parse-server@$version
    cat >server.js <<JS
require('parse-server').ParseServer.startApp({
  appId: 'recipes', masterKey: 'recording', databaseURI: '${URL/postgresql/postgres}', host: '127.0.0.1', port: $PORT,
  serverURL: 'http://127.0.0.1:$PORT/parse', allowClientClassCreation: true, silent: true, logsFolder: null,
  push: { adapter: { send: async () => [], getValidPushTypes: () => ['android'] } },
});
JS
    serve node server.js
    SEED=$version drive parse_server
); done
