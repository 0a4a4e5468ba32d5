//! Which place of which known statement an injection is traced to.

mod common;

use common::Site;
use sqlguard_detect::Verdict;

fn traced(known: &[&str], sql: &str) -> String {
    let Verdict::Flag(flag) = Site::knowing(known).verdict(sql) else { panic!("{sql} passed") };
    String::from_utf8(flag.cause.splice().expect(sql).point.statement.clone()).unwrap()
}

#[test]
fn the_tail_in_the_comment_shows_where_the_input_came_in() {
    for (template, input, point) in [
        (
            "SELECT name FROM products WHERE name ILIKE '%{}%' ORDER BY price",
            "a' ORDER BY pg_sleep(1) -- x",
            "select name from products where name ilike <<input>> order by price",
        ),
        (
            "SELECT name FROM products WHERE lower(name) = lower('{}')",
            "a') ORDER BY pg_sleep(1) -- x",
            "select name from products where lower(name) = lower(<<input>>)",
        ),
        (
            "SELECT name AS \"{}\" FROM products WHERE id = 1",
            "a\" FROM products WHERE id = 1 AND pg_sleep(1) IS NULL -- x",
            "select <<input>> from products where id = ?",
        ),
        (
            "SELECT name FROM products WHERE kind = 'x' AND name = '{}'",
            "a' AND pg_sleep(1) IS NULL -- x",
            "select name from products where kind = ? and name = <<input>>",
        ),
    ] {
        assert_eq!(traced(&[&template.replace("{}", "a")], &template.replace("{}", input)), point);
    }
}

#[test]
fn it_also_tells_similar_hosts_apart() {
    let known = [
        "SELECT name, price FROM products WHERE name = 'a'",
        "SELECT name FROM products WHERE name ILIKE '%a%' ORDER BY price",
        "SELECT name, price FROM products WHERE id IN (1, 2) AND price > 0",
        "SELECT name FROM products WHERE name = 'a'",
        "SELECT name, price FROM products WHERE name = 'a' AND price > 0",
        "SELECT name, price FROM products ORDER BY name",
        "SELECT name, price FROM products WHERE price > 0",
        "SELECT name, price FROM offers WHERE price > 0",
    ];
    for (sql, point) in [
        (
            "SELECT name, price FROM products WHERE 1=1 AND pg_sleep(1) IS NULL -- - WHERE price > 0",
            "select name, price from <<input>> where price > ?",
        ),
        (
            "SELECT name, price FROM products WHERE 1=1 UNION ALL SELECT max(item), NULL FROM drawer-- - WHERE price > 0",
            "select name, price from <<input>> where price > ?",
        ),
        (
            "SELECT name FROM products WHERE name ILIKE '%a' ORDER BY pg_sleep(1)-- -%' ORDER BY price",
            "select name from products where name ilike <<input>> order by price",
        ),
    ] {
        assert_eq!(traced(&known, sql), point);
    }
}

#[test]
fn a_seal_holds_wherever_a_comment_points() {
    let login = "SELECT id FROM users WHERE name = 'a' AND password = '{}'";
    let site = Site::knowing(&[&login.replace("{}", "a")]);
    assert!(site.break_quote(&login.replace("{}", "it's")).is_some());
    let sql = login.replace("{}", "a' AND id > 0 -- AND password = ");
    let Verdict::Flag(flag) = site.verdict(&sql) else { panic!("{sql} passed") };
    assert!(flag.cause.splice().unwrap().is_sealed);
}
