# LoopBack: the REST interface of a help desk, with its accounts and related models.
node_packages loopback@3.28.0 loopback-connector-postgresql@5.5.2
export PORT=$(free_port)
cat >server.js <<'JS'
const loopback = require('loopback');
const app = loopback({ localRegistry: true, loadBuiltinModels: true });
app.dataSource('db', { connector: require('loopback-connector-postgresql'), url: process.env.URL });
const models = {
  Client: { name: 'string', city: 'string', plan: 'string', seats: 'number', since: 'date' },
  Issue: { title: 'string', state: 'string', body: 'string', priority: 'number', due: 'date' },
  Reply: { body: 'string', author: 'string', minutes: 'number', sent: 'date' },
  Label: { name: 'string' },
};
for (const [name, properties] of Object.entries(models)) app.registry.createModel(name, properties);
for (const name of ['User', 'AccessToken', 'ACL', 'Role', 'RoleMapping', ...Object.keys(models)]) {
  app.model(app.registry.getModel(name), { dataSource: 'db' });
}
const { Client, Issue, Reply, Label } = app.models;
Client.hasMany(Issue);
Issue.belongsTo(Client);
Issue.hasMany(Reply);
Reply.belongsTo(Issue);
Issue.hasAndBelongsToMany(Label);
app.enableAuth();
app.use('/api', loopback.rest());
app.dataSources.db.autoupdate().then(() => app.listen(process.env.PORT, '127.0.0.1'));
JS
serve node server.js
drive loopback
