# DBD::Pg's metadata calls, and DBIx::Class with a schema loaded from the catalogs.
debian libdbd-pg-perl libdbix-class-schema-loader-perl
shop_schema
perl - <<'PL'
use DBIx::Class::Schema::Loader 'make_schema_at';
make_schema_at('Shop', {naming => 'current'}, ['dbi:Pg:', '', '', {pg_server_prepare => 0}]);
my $schema = Shop->connect('dbi:Pg:', '', '', {pg_server_prepare => 0});
my $dbh = $schema->storage->dbh;
$dbh->ping; $dbh->data_sources; $dbh->tables; $dbh->get_info($_) for 6, 18, 47;
$dbh->table_info(@$_) for ['%', '', ''], ['', '%', ''], ['', '', '', '%'], ['', 'public', 'o%', 'TABLE,VIEW'];
$dbh->column_info(undef, 'public', 'orders', '%'); $dbh->primary_key_info(undef, undef, 'orders');
$dbh->foreign_key_info(undef, undef, 'customers', undef, undef, 'orders');
$dbh->statistics_info(undef, undef, 'orders', $_, 0) for 0, 1;
eval { $dbh->last_insert_id(undef, undef, 'orders', undef) };
my $customers = $schema->resultset('Customer');
for my $where ({}, {'me.id' => {-in => []}}, {'me.id' => {-not_in => []}}, {name => {-ilike => "%o'n%"}},
    [{city => undef}, {'me.id' => []}], {city => ['Oslo', 'Lyon'], active => 1},
    {'me.id' => {-in => $schema->resultset('Order')->search({total => {'>', 9}})->get_column('customer_id')->as_query}}) {
    for my $options ({}, {prefetch => 'orders', rows => 3, page => 2}, {join => 'orders', distinct => 1}, {for => 'update'}) {
        my $found = $customers->search($where, $options);
        eval { $found->count; $found->all; $found->search_related('orders')->count; $found->update({city => 'Bern'}) };
    }
}
$customers->find_or_create({name => "O'Neil"})->create_related(orders => {total => 3})->delete;
PL
