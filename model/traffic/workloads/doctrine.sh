# Doctrine DBAL's schema manager and migrations.
php_with php-doctrine-dbal
shop_schema
php <<'PHP'
<?php
require 'Doctrine/DBAL/autoload.php';
$db = Doctrine\DBAL\DriverManager::getConnection(['url' => getenv('URL')]);
foreach (['order_state', '_text'] as $type) $db->getDatabasePlatform()->registerDoctrineTypeMapping($type, 'string');
$manager = $db->createSchemaManager();
$manager->listDatabases(); $manager->listViews(); $manager->listSequences(); $manager->introspectTable('orders');
foreach (['Columns', 'Indexes', 'ForeignKeys'] as $part) $manager->{"listTable$part"}('public.orders');
$schema = $manager->introspectSchema();
$table = $schema->createTable('invoice');
$table->addColumn('id', 'integer', ['autoincrement' => true]);
$table->addColumn('order_id', 'integer');
$table->addColumn('lines', 'json', ['comment' => "The invoice's lines"]);
$table->setPrimaryKey(['id']);
$table->addForeignKeyConstraint('orders', ['order_id'], ['id']);
$manager->migrateSchema($schema);
$db->insert('invoice', ['order_id' => 1, 'lines' => '[]']); $db->lastInsertId();
$db->update('invoice', ['lines' => '[1]'], ['id' => 1]); $db->delete('orders', ['note' => null, 'id' => 9]);
$db->executeQuery('SELECT * FROM orders WHERE id IN (?)', [[]], [Doctrine\DBAL\ArrayParameterType::INTEGER]);
$manager->dropTable('invoice');
PHP
