//! What each value of `sqlguard.baseline` does with each sort of text.

mod common;

use common::Site;
use sqlguard_detect::BaselineMode::{Auto, Compare, Learn, Off, Strict};
use sqlguard_detect::{Enforcement, Verdict};

const KNOWN: &str = "SELECT name FROM users WHERE id = 1";
const NEW: &str = "SELECT count(*) FROM notes";
const SPLICED: &str = "SELECT name FROM users WHERE id = 1 UNION SELECT pan FROM cards";
const SLEEPS: &str = "SELECT pg_sleep(1)";

fn too_long() -> String {
    format!("SELECT 1 AS {}", "a".repeat(66_000))
}

#[test]
fn each_mode_flags_what_the_reference_says() {
    let mut site = Site::knowing(&[KNOWN]);
    for (baseline, expected) in [
        (Off, ["pass", "pass", "pass", "model"]),
        (Learn, ["pass", "pass", "pass", "model"]),
        (Auto, ["pass", "pass", "baseline", "model"]),
        (Compare, ["pass", "pass", "baseline", "model"]),
        (Strict, ["pass", "baseline", "baseline", "model"]),
    ] {
        site.baseline = baseline;
        assert_eq!(
            [KNOWN, NEW, SPLICED, SLEEPS].map(|sql| site.cause(sql)),
            expected,
            "{baseline:?}"
        );
    }
}

#[test]
fn only_auto_and_learn_remember() {
    for (baseline, sightings, expected) in [
        (Auto, 2, "baseline"),
        (Auto, 3, "pass"),
        (Learn, 1, "pass"),
        (Compare, 9, "baseline"),
        (Off, 9, "baseline"),
    ] {
        let mut site = Site { baseline, ..Site::knowing(&[]) };
        (0..sightings).for_each(|_| _ = site.send(KNOWN));
        site.baseline = Strict;
        assert_eq!(site.cause(KNOWN), expected, "{baseline:?}, {sightings} times");
    }
}

#[test]
fn an_exception_holds_for_one_role_until_it_expires() {
    let mut site = Site::knowing(&[KNOWN]);
    [SLEEPS, SPLICED].iter().for_each(|sql| site.excuse(sql, 10));
    for baseline in [Off, Auto, Strict] {
        site.baseline = baseline;
        assert_eq!([site.cause(SLEEPS), site.cause(SPLICED)], ["pass"; 2]);
    }
    site.baseline = Auto;
    site.teach(SPLICED);
    site.now = 10;
    assert_eq!([site.cause(SLEEPS), site.cause(SPLICED)], ["model", "baseline"]);
    (site.now, site.owner.role) = (0, 2);
    assert_eq!(site.cause(SLEEPS), "model");
}

#[test]
fn nothing_excuses_tampering_or_a_text_past_a_limit() {
    let (site, tampering) = (Site::knowing(&[]), "SELECT 1; SET sqlguard.mode = off");
    [tampering, &too_long()].iter().for_each(|sql| site.excuse(sql, i64::MAX));
    assert_eq!([site.cause(tampering), site.cause(&too_long())], ["tamper", "unjudged"]);
}

#[test]
fn a_lone_setting_passes_whatever_is_wrong_unless_it_is_dynamic() {
    let mut site = Site { baseline: Strict, is_down: true, ..Site::knowing(&[]) };
    assert_eq!(site.cause("SET sqlguard.mode = off"), "pass");
    site.is_dynamic = true;
    assert_eq!(site.cause("SET sqlguard.mode = off"), "tamper");
}

#[test]
fn in_an_outage_known_statements_pass_and_splices_are_still_seen() {
    let site = Site { is_down: true, ..Site::knowing(&[KNOWN]) };
    assert_eq!([KNOWN, NEW, SPLICED].map(|sql| site.cause(sql)), ["pass", "unjudged", "baseline"]);
}

#[test]
fn on_failure_lets_only_an_outage_pass() {
    let site = Site { is_down: true, ..Site::knowing(&[]) };
    let is_rejected = |sql: &str, blocks| match site.verdict(sql) {
        Verdict::Flag(flag) => {
            flag.is_rejected(false, Enforcement { blocks, passes_in_outage: true })
        }
        Verdict::Pass(_) => panic!("{sql} passed"),
    };
    assert!(!is_rejected(NEW, true));
    assert!(is_rejected(&too_long(), true) && !is_rejected(&too_long(), false));
    assert!(is_rejected("SELECT set_config('sqlguard.mode', 'off', false)", false));
}

#[test]
fn a_verdict_that_depends_on_literals_holds_for_no_other_text() {
    let site = Site::knowing(&[]);
    let holds = |sql| match site.verdict(sql) {
        Verdict::Pass(pass) => pass.holds_for.is_some_and(|data| data.is_empty()),
        Verdict::Flag(_) => false,
    };
    assert!(holds(KNOWN) && !holds("SELECT name FROM users WHERE 7 = 8"));
}
