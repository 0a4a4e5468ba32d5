//! What a shape drops and what it keeps.

use sqlguard_shape::{Dialect, Excess, GuardUse, Outline, Word, normalise};

fn shape(text: &str) -> String {
    let mut outline = Outline::new(usize::MAX);
    normalise(text.as_bytes(), Dialect::default(), &mut |window| outline.add(window)).unwrap();
    String::from_utf8(outline.finish().0).unwrap()
}

fn words(text: &str) -> Result<Vec<Word>, Excess> {
    let mut words = Vec::new();
    normalise(text.as_bytes(), Dialect::default(), &mut |window| {
        words.extend(window.tokens[window.core.clone()].iter().map(|token| token.word));
    })?;
    Ok(words)
}

#[track_caller]
fn assert_shapes(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(shape(text), *expected, "{text}");
    }
}

#[test]
fn data_is_dropped() {
    assert_shapes(&[
        ("SELECT  \"a\".B FROM T WHERE x = -1.5e3;", "select a.b from t where x = ?"),
        ("select 1 where a = true and b = E'it\\'s'", "select ? where a = ? and b = ?"),
        ("select 1 where a in (1, -2, 'x'::uuid, $1)", "select ? where a in (...)"),
        ("insert into t values (1, null), (2, 'b'), (3, default)", "insert into t values (...)"),
        ("insert into t values (1, now()), (2, now())", "insert into t values (..., now())"),
        ("select 1 where (a, b) in ((1, 2), (3, 4), (5, 6))", "select ? where (a, b) in ((...))"),
        ("select array[[1, 2], [3, 4]]", "select array[[...]]"),
        ("SAVEPOINT \"s140_x2\"", "savepoint ?"),
        ("declare c17 cursor for select 1", "declare ? cursor for select ?"),
        ("/* app */ select 1 /*route='a'*/ -- don't\n", "select ?"),
        ("select 1 /*line:a.rb:5:in `block in run!',job:Y*/", "select ?"),
    ]);
}

#[test]
fn evidence_is_kept() {
    assert_shapes(&[
        ("select 1 where a = 1 or ((2))>(1)", "select ? where a = ? or ? >[true] ?"),
        ("select 1 where 'a' = E'\\x61'", "select ? where ? =[true] ?"),
        ("select 1 where 1 operator(pg_catalog.=) 2", "select ? where ? =[false] ?"),
        ("select 1 where t.a = t.a", "select ? where t.a =[true] t.a"),
        ("select 1 where a + 1 = 1 and 1 = 1 + a", "select ? where a + ? = ? and ? = ? + a"),
        ("select 1 where a = 'x'--' and b = 'y'", "select ? where a = ? /*quote*/"),
        ("select 1 where a = 'x'--' and b = '\n''", "select ? where a = /*quote*/ ?"),
        ("select 1 where a = 1 -- and owner = 5", "select ? where a = ? /*cut*/"),
        ("select 1 where a = 'x'-- don't' and b = 'y'", "select ? where a = ? /*quote*/"),
        ("select 1 where a = 'x'--`'", "select ? where a = ? /*quote*/"),
        ("select 1 where a = 'x'/*`' and b = */", "select ? where a = ? /*quote*/"),
        ("select 1;; drop table t; --", "select ?; drop table t; /*bare*/"),
    ]);
}

#[test]
fn names_are_decoded_before_they_are_matched() {
    for call in [
        "\"version\"()",
        "U&\"\\0076ersion\"()",
        "pg_catalog . VERSION ()",
        "\"pg_catalog\".version()",
    ] {
        assert!(words(&format!("select {call}")).unwrap().contains(&Word::Version), "{call}");
    }
    assert!(words("select U&\"!0076ersion\" uescape '!' ()").unwrap().contains(&Word::Version));
}

#[test]
fn literals_that_are_code_are_looked_into() {
    assert_shapes(&[
        ("do $x$ begin perform 'a'; end $x$", "do $$ begin perform ?; end $$"),
        (
            "do 'begin execute ''drop table t''; end'",
            "do $$ begin execute $$ drop table t $$; end $$",
        ),
        ("select dblink('password=x', 'select 1')", "select dblink(?, $$ select ? $$)"),
        ("select length('select 1 or 1=1')", "select length(?)"),
    ]);
}

#[test]
fn a_comment_on_its_own_line_shows_only_if_it_swallows_a_quote() {
    assert_shapes(&[
        (
            "select 1 where a = 'x'\n--' and b = 'y'\nlimit 1",
            "select ? where a = ? /*quote*/ limit ?",
        ),
        (
            "select 1 where a = 'x'/*\n*/-- z' and b = 'y'\nlimit 1",
            "select ? where a = ? /*quote*/ limit ?",
        ),
        ("select 1 where a = 'x'\n--%'\nlimit 1", "select ? where a = ? /*quote*/ limit ?"),
        ("select 1 where a = 'x'\n-- and b = 'y'\nlimit 1", "select ? where a = ? limit ?"),
        (
            "select 1 where (a = 'x')\n--') and b = 2\nlimit 1",
            "select ? where (a = ?) /*quote*/ limit ?",
        ),
        (
            "select 1 where a = 'x' order by 1\n--'\nlimit 1",
            "select ? where a = ? order by ? /*quote*/ limit ?",
        ),
        ("select a\n--' Keeps the editor's colours right\nfrom t", "select a from t"),
        ("select a\n-- b || 'c\n-- d' where e = 1\nfrom t", "select a from t"),
        ("select 1\n-- the users' rows, 5\" wide\nlimit 1", "select ? limit ?"),
    ]);
}

#[test]
fn prose_is_not_taken_for_a_cut() {
    assert_shapes(&[
        ("select a, -- \"\nb", "select a, b"),
        ("select a > 0--0's are returns\nfrom t", "select a > ? from t"),
        ("select (--2nd part\na)", "select (a)"),
        ("select a /* \"A title that goes */ /* on\" */", "select a"),
        ("select a -- the '90s were long\nfrom t", "select a from t"),
        ("select\n-- f(b, ',' order by c)\na", "select a"),
        ("select a--is this the one to keep?", "select a"),
        ("select f(); -- Or g() on older servers", "select f()"),
        ("select a /* $USER and $HOME */", "select a"),
        ("select a -- and nothing else is of any use here", "select a"),
        ("select \"a\"--\" from t", "select a /*quote*/"),
        ("select 1 where \"a\"--\" = 1 and b = 2\nlimit 1", "select ? where a /*quote*/ limit ?"),
        ("select 'a'--0's ' and b\nlimit 1", "select ? /*quote*/ limit ?"),
        ("select 'a'--one two three four `'AND b\nlimit 1", "select ? /*quote*/ limit ?"),
        ("select 'a'--, ' -- the name that was typed\nlimit 1", "select ? /*quote*/ limit ?"),
        ("select 'a'--' for no key update skip locked\n;", "select ? /*quote*/"),
        ("select 'a'--' FOR UPDATE OF t SKIP LOCKED", "select ? /*quote*/"),
        ("select 'a'--' for key share of t nowait", "select ? /*quote*/"),
        ("select 'a'--' rows unbounded preceding exclude current row", "select ? /*quote*/"),
        ("select a--5e3\nlimit 1", "select a /*minus*/ limit ?"),
        ("select $q$a$q$--$q$ and $1\nlimit 1", "select ? /*quote*/ limit ?"),
        ("select 1 where a = 1 -- and b is not true and not c.d", "select ? where a = ? /*cut*/"),
    ]);
}

#[test]
fn a_body_inside_a_body_is_looked_into() {
    for command in [
        "do $b$ x $b$",
        "do language plpgsql $b$ x $b$",
        "do language 'plpgsql' 'x'",
        "create function f() returns int language sql as $b$ x $b$",
        "create or replace procedure p() as 'x' language plpgsql",
    ] {
        for lead in ["begin", "begin if language then", "begin loop", "begin null;"] {
            let text = format!("do $a$ {lead} {command}; end $a$");
            let bodies = words(&text).unwrap().into_iter().filter(|&word| word == Word::CodeOpen);
            assert_eq!(bodies.count(), 2, "{text}");
        }
    }
}

#[test]
fn a_vertical_tabs_escape_follows_the_servers_version() {
    let has = |major, text: &str, word| {
        let (dialect, mut found) = (Dialect { major, standard_strings: true }, false);
        normalise(text.as_bytes(), dialect, &mut |window| {
            found |= window.tokens.iter().any(|token| token.word == word);
        })
        .unwrap();
        found
    };
    assert!(has(17, r"do E'begin\vdelete\vfrom t; end'", Word::Delete));
    assert!(has(16, r"do E'begin perform \version(); end'", Word::Version));
}

#[test]
fn data_that_lexes_as_a_name_is_not_shown() {
    for code in [
        "select 1 where name = 'O'Brien' and pw = 'secret'",
        "select 1 where a = 'O'Brien' and pw = '%secret%' and b = 'D'Arcy'",
        "select 1 where a = 'dogs' ' and pw = ' secret ' and b = 'cats' '",
        "select 1 where a = \"x and pw = 'secret' and b = y\"",
    ] {
        for text in [format!("do $$ {code} $$"), format!("select dblink('c', $$ {code} $$)")] {
            assert!(!shape(&text).contains("secret"), "{text}");
        }
    }
    assert_shapes(&[
        ("set app.key = \"secret\"", "set app.key = ?"),
        ("alter role r set app.key to secret, other", "alter role r set app.key to ?, ?"),
        ("update t set a = b, c = d", "update t set a = b, c = d"),
        (
            "do $$ select date'2020-01-01', 'a' as b from t $$",
            "do $$ select date ?, ? as b from t $$",
        ),
    ]);
}

#[test]
fn hidden_names_still_tell_fingerprints_apart() {
    let [one, other] = ["a", "b"].map(|table| {
        let (text, mut outline) = (format!("do $$ select 'x'y from {table} $$"), Outline::new(99));
        normalise(text.as_bytes(), Dialect::default(), &mut |window| outline.add(window)).unwrap();
        outline.finish()
    });
    assert!(one.0 == other.0 && one.1 != other.1);
}

#[test]
fn temporary_names_lose_their_numbers() {
    assert_shapes(&[("analyze pg_temp_3.\"pg_temp_16401_2\"", "analyze pg_temp_n.pg_temp_n")]);
}

#[test]
fn a_body_in_another_language_counts_whole() {
    let [one, other] =
        ["1", "2"].map(|n| shape(&format!("do $$ print({n}) $$ language plpython3u")));
    assert_ne!(one, other);
    assert!(!one.contains("print"));
}

#[test]
fn changes_to_the_guard_are_told_apart() {
    for (text, expected) in [
        ("set sqlguard.mode = off;", GuardUse::LoneSetting),
        ("alter role app set \"SQLGUARD.mode\" = off", GuardUse::LoneSetting),
        ("reset all", GuardUse::LoneResetAll),
        ("close all; reset all", GuardUse::None),
        ("select 1; set local sqlguard.mode = off", GuardUse::Setting),
        ("select set_config(E'\\x73qlguard.mode', 'off', false)", GuardUse::Setting),
        ("update pg_settings set setting = 'off' where name = 'sqlguard.mode'", GuardUse::Setting),
        ("do $$ begin reset sqlguard.mode; end $$", GuardUse::Setting),
        ("select 1; alter role app reset all", GuardUse::Removal),
        ("do $$ begin drop extension pg_sqlguard; end $$", GuardUse::Removal),
        ("do $$ begin alter role app reset all; end $$", GuardUse::Removal),
        ("drop extension pg_sqlguard", GuardUse::LoneRemoval),
        ("select 1; drop extension if exists pg_sqlguard", GuardUse::Removal),
        ("show sqlguard.mode; select * from sqlguard.alerts", GuardUse::None),
        ("set search_path = sqlguard; select 'set sqlguard.mode = off'", GuardUse::None),
    ] {
        let summary = normalise(text.as_bytes(), Dialect::default(), &mut |_| {}).unwrap();
        assert_eq!(summary.guard_use, expected, "{text}");
    }
}

#[test]
fn every_token_of_a_long_statement_is_in_one_core() {
    let text = format!("select a{}", " + b".repeat(5000));
    assert_eq!(words(&text).unwrap().len(), 10_004);
    assert_eq!(shape(&text), text);
}

#[test]
fn nesting_past_the_limits_is_refused() {
    assert_eq!(words(&"(".repeat(10_001)), Err(Excess::Brackets));
    let nested =
        |depth| (0..depth).fold(String::new(), |body, n| format!("do $t{n}$ {body} $t{n}$"));
    assert!(words(&nested(8)).is_ok());
    assert_eq!(words(&nested(9)), Err(Excess::Code));
    assert_eq!(words(&"a$".repeat(40_000)), Err(Excess::Name));
}

/// Each would take hours if any step were quadratic.
#[test]
fn repeated_fragments_finish() {
    for fragment in [
        "+", "/*", "'a'\n", "'a'--\n", "--\n", "$a$ ", "a.", "1=1 or ", "do '' ", "u&\"a\"", "(1)",
        ";",
    ] {
        let text = fragment.repeat(300_000);
        assert!(words(&text).is_ok(), "{fragment}");
        sqlguard_shape::Keyer::new(1).text(text.as_bytes(), Dialect::default());
    }
}
