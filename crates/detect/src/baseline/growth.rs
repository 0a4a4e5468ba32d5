//! Tells an input's SQL from the ways in which any application grows a statement: it spells a value
//! another way, sorts, pages, and narrows by columns written in its own style.

use super::words::{Word, names};

/// Words after which an input is the whole of a value.
const VALUE_LEADS: &str = "= <> < > <= >= like ilike limit offset";
/// A shape hides the names that follow these, but they are no literals.
const HANDLE_LEADS: &str = "savepoint release declare prepare execute close deallocate";

/// `splice` stands where `known[hole]` did.
pub fn is_foreign(splice: &[Word], known: &[Word], hole: usize) -> bool {
    let holds = |words: &[Word], list: &str| words.iter().any(|word| word.is_among(list));
    // An input cannot bring a bind value with it.
    if holds(splice, "$?") && !holds(known, "$?") {
        return false;
    }
    if splice.iter().any(Word::is_comment) {
        return true;
    }
    let Some((first, added)) = splice.split_first() else { return false };
    let in_list = known[hole].text == b"..." && known[hole - 2].text == b"in";
    let stands_as_value = first.is_hole() || in_list || known[hole - 1].is_among(VALUE_LEADS);
    // Migrations are full of near twins, and take no input. Commands on roles take a password.
    let is_script = known[0].is_among("create alter drop do") && !known[1].is_among("role user");
    if !stands_as_value || is_script || known[hole - 1].is_among(HANDLE_LEADS) {
        return false;
    }
    if holds(splice, "; union except intersect") {
        return true;
    }
    if widening(splice).next().is_some() {
        return !offers_more_values(added, known, hole);
    }

    let is_own = |at: usize| {
        splice[at]
            .qualifier()
            .is_some_and(|table| known.iter().any(|other| other.qualifier() == Some(table)))
    };
    let has_foreign_name = !names(splice).all(is_own);
    match added.iter().find(|word| word.text != b")").map(|word| word.text) {
        _ if holds(splice, "select") => has_foreign_name && !names(splice).any(is_own),
        _ if !first.is_hole() => {
            known[hole - 1].text == b"=" && has_foreign_name && splice.len() == 1
        }
        Some(b"and" | b"||" | b"+" | b"-" | b"*" | b"/") => has_foreign_name,
        Some(b",") => holds(added, "= like ilike") && has_foreign_name,
        _ => false,
    }
}

/// Where an OR stands outside the splice's own brackets, so that it can undo the filter.
pub fn widening<'a>(splice: &'a [Word]) -> impl Iterator<Item = usize> + 'a {
    let (mut depth, mut lowest) = (0, 0);
    (0..splice.len()).filter(move |&at| {
        depth += i32::from(splice[at].text == b"(") - i32::from(splice[at].text == b")");
        lowest = depth.min(lowest);
        let is_never = matches!(&splice[at..], [_, _, sign, _] if sign.is_false);
        splice[at].text == b"or" && depth == lowest && !is_never
    })
}

/// Whether `a = ?` became `a = ? or a = ?` with no AND beside it. An attacker would gain nothing by
/// that, since each value can be sent alone.
fn offers_more_values(added: &[Word], known: &[Word], hole: usize) -> bool {
    let in_list = usize::from(known[hole].text == b"...");
    let Some(before) = hole.checked_sub(3 + in_list) else { return false };
    let Some(test) = known.get(before + 1..=hole + in_list) else { return false };
    // In a list the splice begins and ends inside the brackets.
    let repeated = test[test.len() - in_list..].iter().map(|word| word.text);
    let repeated: Vec<&[u8]> = repeated
        .chain([&b"or"[..]])
        .chain(test[..test.len() - in_list].iter().map(|word| word.text))
        .collect();
    let is_grouped = known[before].text == b"(" && !known[before.saturating_sub(1)].is_among("not");
    (is_grouped || known[before].is_among("where or"))
        && known.get(hole + in_list + 1).is_none_or(|next| next.text != b"and")
        && added
            .chunks(repeated.len())
            .all(|run| run.iter().map(|word| word.text).eq(repeated.iter().copied()))
}
