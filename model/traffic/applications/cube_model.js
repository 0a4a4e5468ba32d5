// Cube's data model of company.sql.

// A day's visits are recorded within a minute, so cached results must expire soon.
cube(`Orders`, {
  refreshKey: { every: `1 second` },
  sql: `SELECT * FROM orders`,
  joins: {
    Customers: { relationship: `belongsTo`, sql: `${CUBE}.customer_id = ${Customers}.id` },
    Employees: { relationship: `belongsTo`, sql: `${CUBE}.employee_id = ${Employees}.id` },
    Items: { relationship: `hasMany`, sql: `${CUBE}.id = ${Items}.order_id` },
  },
  measures: {
    count: { type: `count` },
    revenue: { type: `sum`, sql: `total` },
    average: { type: `avg`, sql: `total` },
    buyers: { type: `countDistinct`, sql: `customer_id` },
    cancelled: { type: `count`, filters: [{ sql: `${CUBE}.status = 'cancelled'` }] },
    cancelledShare: { type: `number`, sql: `100.0 * ${cancelled} / NULLIF(${count}, 0)` },
    monthRevenue: { type: `sum`, sql: `total`, rollingWindow: { trailing: `1 month` } },
  },
  dimensions: {
    id: { type: `number`, sql: `id`, primaryKey: true },
    status: { type: `string`, sql: `status` },
    channel: { type: `string`, sql: `channel` },
    total: { type: `number`, sql: `total` },
    size: {
      type: `string`,
      case: { when: [{ sql: `${CUBE}.total > 300`, label: `large` }], else: { label: `small` } },
    },
    time: { type: `time`, sql: `created_at` },
  },
  segments: { online: { sql: `${CUBE}.channel = 'web'` } },
});

cube(`Items`, {
  sql: `SELECT * FROM order_items`,
  joins: { Products: { relationship: `belongsTo`, sql: `${CUBE}.product_id = ${Products}.id` } },
  measures: { units: { type: `sum`, sql: `quantity` } },
  dimensions: { id: { type: `number`, sql: `id`, primaryKey: true } },
});

cube(`Products`, {
  sql: `SELECT * FROM products`,
  dimensions: {
    id: { type: `number`, sql: `id`, primaryKey: true },
    category: { type: `string`, sql: `category` },
    price: { type: `number`, sql: `price` },
  },
});

cube(`Customers`, {
  sql: `SELECT * FROM customers`,
  measures: { count: { type: `count` } },
  dimensions: {
    id: { type: `number`, sql: `id`, primaryKey: true },
    name: { type: `string`, sql: `name` },
    city: { type: `string`, sql: `city` },
    segment: { type: `string`, sql: `segment` },
  },
  segments: { active: { sql: `${CUBE}.active` } },
});

cube(`Employees`, {
  sql: `SELECT * FROM employees`,
  dimensions: {
    id: { type: `number`, sql: `id`, primaryKey: true },
    department: { type: `string`, sql: `department` },
  },
});

cube(`Tickets`, {
  refreshKey: { every: `1 second` },
  sql: `SELECT * FROM tickets WHERE ${FILTER_PARAMS.Tickets.time.filter('opened_at')}`,
  joins: { Customers: { relationship: `belongsTo`, sql: `${CUBE}.customer_id = ${Customers}.id` } },
  measures: {
    count: { type: `count` },
    hoursToClose: { type: `avg`, sql: `EXTRACT(EPOCH FROM closed_at - opened_at) / 3600` },
  },
  dimensions: {
    id: { type: `number`, sql: `id`, primaryKey: true },
    state: { type: `string`, sql: `state` },
    priority: { type: `number`, sql: `priority` },
    time: { type: `time`, sql: `opened_at` },
  },
});
