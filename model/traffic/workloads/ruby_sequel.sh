# Sequel inlines every literal. Datasets, models, plugins and schema dumps.
debian ruby ruby-sequel ruby-pg
shop_schema
lib=$PWD/root/usr/lib arch=$(uname -m)-linux-gnu
RUBYLIB=$(find root -type d \( -path '*/gems/*/lib' -o -path '*/extensions/*/pg-*' \) -prune -printf "$PWD/%p:")
export RUBYLIB=$RUBYLIB$lib/ruby/vendor_ruby:$lib/ruby/3.1.0:$lib/$arch/ruby/3.1.0:$lib/$arch/ruby/vendor_ruby/3.1.0
ruby - <<'RB'
require "sequel"
DB = Sequel.connect(ENV["URL"])
DB.extension :pg_array, :pg_json, :pg_enum, :pg_range, :schema_dumper, :pagination, :date_arithmetic, :sql_comments
Sequel.extension :pg_array_ops, :pg_json_ops
DB.dump_schema_migration(same_db: true)
DB.views; DB.check_constraints(:orders); DB.foreign_key_list(:customers, reverse: true); DB.locks.all
DB.reset_primary_key_sequence(:orders); DB.table_exists?(:orders); DB.refresh_view(:cities)
class Customer < Sequel::Model; one_to_many :orders; one_to_many :recent, class: :Order, order: :placed, limit: 2; end
class Order < Sequel::Model; many_to_one :customer; end
c, o = DB[:customers], DB[:orders]
conditions = [
  {name: "O'Neil"}, {id: []}, Sequel.~(id: []), {id: 1..5}, {city: nil}, {active: true}, true, false,
  {city: ["Oslo", "Lyon"]}, {name: /^cust/i}, Sequel.ilike(:name, "%50\\%%"), {[:id, :city] => [[1, "Oslo"]]},
  {id: o.select(:customer_id).where { total > 50 }}, o.where(customer_id: Sequel[:customers][:id]).exists,
  Sequel.pg_array_op(:tags).contains(Sequel.pg_array(%w[a])), Sequel.pg_jsonb_op(:profile).get_text("tier") =~ "1",
  Sequel.date_add(:joined, days: 30) > Sequel::CURRENT_DATE, Sequel.case({{city: "Oslo"} => 1}, 0) =~ 1,
  Sequel.or(city: "Oslo", name: "Ann -- sales"), Sequel.char_length(:name) > 4,
]
endings = [
  :all, :count, :empty?, :first, ->(d) { d.reverse(:id).paginate(2, 5).all }, ->(d) { d.group_and_count(:city).all },
  ->(d) { d.union(c.where(city: "Lyon")).all }, ->(d) { d.select(:id).union(o.select(:customer_id), all: true, from_self: false).all },
  ->(d) { d.except(c.where(active: false)).count }, ->(d) { d.update(city: "Köln") }, ->(d) { d.returning(:id).delete },
  ->(d) { d.for_update.skip_locked.first }, ->(d) { d.comment("report: weekly").select_map(:name) }, ->(d) { d.max(:joined) },
  ->(d) { d.use_cursor.all }, ->(d) { DB[:t].with(:t, d).distinct(:city).all }, ->(d) { d.invert.get(:name) },
  ->(d) { d.grep([:name, :city], %w[%ann% %oslo%], all_patterns: true).all }, ->(d) { d.full_text_search(:name, "ann").all },
]
try = ->(&step) { DB.transaction(rollback: :always, &step) rescue warn($!.message[0, 90]) }
srand 0
400.times do
  d = c.where(conditions.sample)
  rand(3).times { d = d.send(%i[where exclude or].sample, conditions.sample) }
  try.() { endings.sample.to_proc.(d) }
end
try.() { Customer.eager(:orders, :recent).all; Customer.eager_graph(:orders).all; Order.association_join(:customer).count }
try.() { Customer.where(orders: Order.first).all; Customer.exclude(recent: Order.where(id: 1)).all }
try.() { Customer.find_or_create(name: "Ann").add_order(total: 5).update(note: "ring twice; don't knock").destroy }
try.() { c.insert_conflict(target: :name, update: {city: Sequel[:excluded][:city]}).import([:name, :city], [%w[Bo Rome], %w[Al Bern]]) }
RB
