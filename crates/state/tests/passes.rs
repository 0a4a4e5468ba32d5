//! A cached pass must serve only texts that the model and the context cannot tell from the one that passed.

#[path = "../../shape/tests/twins/mod.rs"]
mod twins;

use bytemuck::zeroed_slice_box;
use proptest::prelude::*;
use sqlguard_detect::context::Script;
use sqlguard_shape::{DataRead, Dialect, Keyer, normalise};
use sqlguard_state::{Bucket, Cache, KeyedText, entry_until};
use twins::{config, dialects, model_input, twins};

struct Site {
    buckets: Box<[Bucket]>,
    keyer: Keyer,
    dialect: Dialect,
}

impl Site {
    fn new(buckets: usize, dialect: Dialect) -> Self {
        Self { buckets: zeroed_slice_box(buckets), keyer: Keyer::new(7), dialect }
    }

    fn keyed<'a>(&'a self, text: &'a str) -> KeyedText<'a> {
        KeyedText::new(&self.keyer, text.as_bytes(), self.dialect, 99).unwrap()
    }

    fn note(&self, text: &str, data_read: &DataRead, expiry: i64) {
        let cache = Cache(&self.buckets);
        cache.put(self.keyed(text).pass_key(data_read, cache), entry_until(expiry));
    }

    fn pass(&self, text: &str) {
        if let Ok(summary) = normalise(text.as_bytes(), self.dialect, &mut |_| {}) {
            self.note(text, &summary.data_read, i64::MAX);
        }
    }

    fn knows(&self, text: &str) -> bool {
        self.keyed(text).passes_until(Cache(&self.buckets)).is_some()
    }

    /// All that a verdict on a known statement depends on.
    fn view(&self, text: &str) -> impl PartialEq + std::fmt::Debug + use<> {
        let script = Script::read(text.as_bytes(), self.dialect, &self.keyer).0;
        let ids: Vec<u64> = script.parts.iter().map(|part| part.id).collect();
        (model_input(text.as_bytes(), self.dialect), script.terms.pack(0..script.terms.len()), ids)
    }
}

/// Whether the text passes with `other` in place of `@`, once it has passed with `first` there.
fn serves(text: &str, first: &str, other: &str) -> bool {
    let site = Site::new(1024, Dialect::default());
    site.pass(&text.replace('@', first));
    assert!(site.knows(&text.replace('@', first)), "{text}");
    site.knows(&text.replace('@', other))
}

#[test]
fn data_that_no_verdict_reads_may_vary() {
    let many = |count| " and a = @ and 2 = 2".repeat(count);
    for text in [
        "select a from t where 1=1 and b = @ and c = 'x@'",
        "select a from t where b = @ and (1 = 0 or c in (@, 5)) limit @",
        "select a -- the name\nfrom t -- 3 tables\nwhere b = @ /* @ */",
        "-- request @\nselect 1",
        "select set_config('app.user', '@', true)",
        &format!("select a from t where b = 0{}", many(DataRead::MAX_SPANS)),
        &format!("select f({}@) from t where 1=1 and b = @", "@, a, ".repeat(5000)),
    ] {
        assert!(serves(text, "7", "123456"), "{text:.80}");
    }
}

#[test]
fn data_that_a_verdict_reads_may_not_vary() {
    let many = |count| " and a = 5 and 2 = 2".repeat(count);
    for (text, first, other) in [
        ("select a from t where b = 5 or 1=@", "0", "1"),
        ("select a from t where b = 5 or (@=1)", "21", "1"),
        ("select a from t where b = '@' or 'all' = 'all'", "all", "x"),
        ("select set_config('@', 'off', false)", "app.mode", "sqlguard.mode"),
        ("select a from t where b = 5 --@\n", " note", "' and c = 1"),
        ("do $$ begin @; end $$", "null", "drop table t"),
        ("values ('a'), ('@') union table t", "a", "\n"),
        (&format!("select a from t where b = 0{} or 1 = @{}", many(300), many(300)), "0", "1"),
        (&format!("select f({}0) from t where 1=@", "5, a, ".repeat(20_000)), "0", "1"),
    ] {
        assert!(!serves(text, first, other), "{text:.80}");
    }
}

#[test]
fn a_pass_that_read_everything_serves_only_its_own_text() {
    let site = Site::new(1024, Dialect::default());
    site.note("select 1, 'a', 2", &DataRead::everything(), i64::MAX);
    let texts = ["select 1, 'a', 2", "select 3, 'a', 2", "select 1, 'b', 2", "select 1, 'a', 3"];
    assert_eq!(texts.map(|text| site.knows(text)), [true, false, false, false]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 30_000.max(config().cases), ..config() })]

    #[test]
    fn a_pass_serves_only_texts_that_look_the_same([one, other] in twins(), dialect in dialects()) {
        let site = Site::new(64, dialect);
        site.pass(&one);
        if site.knows(&other) {
            prop_assert_eq!(site.view(&one), site.view(&other));
        }
        // An exception's pass needs only the same shape.
        if let Ok(summary) = normalise(one.as_bytes(), dialect, &mut |_| {}) {
            site.note(&one, &summary.data_in_shape, i64::MAX);
        }
        if site.knows(&other) {
            let [one, other] = [one, other].map(|text| model_input(text.as_bytes(), dialect));
            prop_assert_eq!((one.1, one.2), (other.1, other.2));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000.max(config().cases), ..config() })]

    /// These texts share one key, but which of their data are read depends on the data. The cache is
    /// so small that their entries evict each other.
    #[test]
    fn mixed_and_evicted_entries_serve_no_text_that_has_not_passed(
        steps in prop::collection::vec((any::<[bool; 6]>(), any::<bool>()), 1..40),
    ) {
        let (site, mut passed) = (Site::new(2, Dialect::default()), Vec::new());
        for (choices, passes) in steps {
            let [a, b, c, d, e, f] = choices.map(u8::from);
            let text = format!("select 9 where x = {a} and y = {b} and z = {c} or {d} = {e} order by 9, {f} = 1");
            prop_assert!(!site.knows(&text) || passed.contains(&site.view(&text)));
            if passes {
                site.pass(&text);
                passed.push(site.view(&text));
            }
        }
    }

    #[test]
    fn an_expiry_is_never_rounded_up(expiry in 0..i64::MAX, shift in 0..20_u32) {
        let (site, expiry) = (Site::new(1, Dialect::default()), expiry >> shift);
        site.note("select 1", &DataRead::default(), expiry);
        let kept = site.keyed("select 1").passes_until(Cache(&site.buckets)).unwrap();
        prop_assert!(kept <= expiry && kept > expiry.min(1 << 51) - 600_000_000);
    }
}
