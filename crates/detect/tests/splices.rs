//! What `compare` takes for an input's SQL, and what for the application's own growth.

use std::ops::ControlFlow;

use sqlguard_detect::baseline::{Baseline, find_splice, stem};
use sqlguard_detect::identify;
use sqlguard_shape::Dialect;

struct Known(Vec<Vec<u8>>);

impl Baseline for Known {
    fn with_stem(&self, wanted: i64, visit: &mut dyn FnMut(&[u8])) {
        self.0.iter().filter(|shape| stem(shape) == Some(wanted)).for_each(|shape| visit(shape));
    }

    fn all(&self, visit: &mut dyn FnMut(&[u8]) -> ControlFlow<()>) {
        let _ = self.0.iter().try_for_each(|shape| visit(shape));
    }
}

fn is_splice(known: &[&str], unknown: &str) -> bool {
    let shape = |sql: &str| identify(sql.as_bytes(), Dialect::default()).shape;
    find_splice(&shape(unknown), &Known(known.iter().map(|sql| shape(sql)).collect())).is_some()
}

const SELECT: &str = "SELECT name FROM users WHERE id = 1";

#[test]
fn sql_where_a_literal_stood_is_a_splice() {
    for added in [
        "OR role = 'admin'",
        "OR id > 0",
        "AND pin LIKE '1%'",
        "UNION SELECT title FROM notes",
        "; DELETE FROM notes",
    ] {
        assert!(is_splice(&[SELECT], &format!("{SELECT} {added}")), "{added}");
    }
    assert!(is_splice(
        &["UPDATE users SET name = 'a' WHERE id = 1"],
        "UPDATE users SET name = 'a', role = 'b' WHERE id = 1"
    ));
    assert!(is_splice(&[&format!("{SELECT} AND pin = 2")], &format!("{SELECT} -- AND pin = 2")));
}

#[test]
fn a_statement_stacked_from_within_brackets_is_a_splice() {
    let known = "SELECT count(*) FILTER (WHERE team = 'a') AS n FROM users";
    assert!(is_splice(&[known], &known.replace("'a'", "'a'); DELETE FROM notes; SELECT ('b'")));
}

#[test]
fn a_query_builders_constant_hides_no_splice() {
    let known = format!("{SELECT} AND 1 = 1");
    assert!(is_splice(&[&known], &format!("{SELECT} AND pin = 7 AND 1 = 1")));
}

#[test]
fn an_applications_own_growth_is_none() {
    for added in ["ORDER BY name LIMIT 5", "OR id = 2", "OR role = $1", "::bigint"] {
        assert!(!is_splice(&[SELECT], &format!("{SELECT} {added}")), "{added}");
    }
    assert!(!is_splice(
        &["SELECT name FROM users WHERE id = $1"],
        "SELECT name FROM users WHERE id = $1 OR role = 'a'"
    ));
}

#[test]
fn another_value_is_a_splice_if_it_undoes_an_and() {
    let known = format!("{SELECT} AND owner = 7");
    assert!(is_splice(&[&known], &format!("{SELECT} OR id = 2 AND owner = 7")));
}

#[test]
fn a_condition_that_the_role_already_sends_is_its_own() {
    let unknown = format!("{SELECT} AND team = 2");
    assert!(is_splice(&[SELECT, "SELECT 1 FROM notes WHERE team = 2"], &unknown));
    assert!(!is_splice(&[SELECT, "SELECT count(*) FROM users WHERE team = 2"], &unknown));
}
