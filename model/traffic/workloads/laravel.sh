# Laravel's query builder, Eloquent and schema builder.
php_with php-illuminate-database
shop_schema
php <<'PHP'
<?php
require 'Illuminate/Database/autoload.php';
use Illuminate\Database\Capsule\Manager as DB;
use Illuminate\Database\Eloquent\Model;
$db = new DB;
$db->addConnection(['driver' => 'pgsql', 'host' => getenv('PGHOST'), 'port' => getenv('PGPORT'),
    'database' => 'postgres', 'username' => 'postgres', 'charset' => 'utf8', 'schema' => 'public']);
$db->setAsGlobal(); $db->bootEloquent();
class Order extends Model {}
class Customer extends Model { public $timestamps = false; function orders() { return $this->hasMany(Order::class); } }
DB::schema()->create('jobs', function ($t) { $t->id(); $t->enum('state', ['new', 'done']); $t->morphs('owner'); $t->foreignId('order_id')->constrained(); $t->timestamps(); });
DB::schema()->hasTable('jobs'); DB::schema()->hasColumn('jobs', 'id'); DB::schema()->getAllTables();
$filters = [
    fn($q) => $q->whereIn('id', []), fn($q) => $q->orWhereIn('id', []), fn($q) => $q->whereNotIn('id', []),
    fn($q) => $q->where('name', 'ilike', '%a%'), fn($q) => $q->orWhereNull('city'), fn($q) => $q->whereYear('joined', 2024),
    fn($q) => $q->whereJsonContains('profile->tier', 1), fn($q) => $q->has('orders', '>', 2), fn($q) => $q->doesntHave('orders'),
    fn($q) => $q->orWhereHas('orders', fn($o) => $o->whereBetween('total', [1, 9])), fn($q) => $q->whereIntegerInRaw('id', [1, 2]),
];
$endings = [
    fn($q) => $q->with('orders')->get(), fn($q) => $q->exists(), fn($q) => $q->count(), fn($q) => $q->inRandomOrder()->first(),
    fn($q) => $q->withCount('orders')->withSum('orders', 'total')->forPage(2, 5)->get(), fn($q) => $q->lockForUpdate()->pluck('name'),
    fn($q) => $q->union(Customer::where('active', false))->orderBy('id')->get(), fn($q) => $q->limit(2)->update(['profile->tier' => 2]),
    fn($q) => $q->limit(1)->delete(),
];
mt_srand(0);
for ($n = 0; $n < 200; $n++) {
    $q = Customer::query();
    for ($k = mt_rand(1, 3); $k--;) $filters[array_rand($filters)]($q);
    try { $endings[array_rand($endings)]($q); } catch (Throwable $e) { echo substr($e->getMessage(), 0, 80), "\n"; }
}
Customer::upsert([['name' => 'Ann', 'city' => 'Oslo']], ['name'], ['city']);
DB::schema()->dropAllViews(); DB::schema()->dropAllTables();
PHP
