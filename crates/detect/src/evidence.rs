//! Widens the tokens that the model marked to a span that reads as SQL.

use std::ops::Range;

use sqlguard_shape::{Features, Word};

/// No span grows by more than this to either side.
const MAX_GROWTH: usize = 24;

pub(crate) fn word(token: &Features) -> Word {
    Word::ALL.get(usize::from(token[0])).copied().unwrap_or_default()
}

pub(crate) fn has_comment(token: &Features) -> bool {
    token[1] != 0
}

/// Whether a condition, an arm or a clause begins with it.
fn begins_part(word: Word) -> bool {
    use Word::*;
    matches!(word, Start | And | AndConstant | Or | OrConstant | Union | Except | Select)
        || matches!(word, Where | Having | Group | Order | Limit | Offset | Returning | When)
}

fn nesting(word: Word) -> isize {
    match word {
        Word::Open | Word::OpenBracket | Word::Case => 1,
        Word::Close | Word::CloseBracket | Word::EndKeyword => -1,
        _ => 0,
    }
}

/// How many of the first tokens only end the application's own condition: the brackets that an
/// input closes, and the plain comparison before its OR, its UNION or its comment.
fn host_tokens(marked: &[Features]) -> usize {
    use Word::*;
    let is_plain = |token: &&Features| {
        let word = word(token);
        let fits = matches!(word, Number | String | Parameter | Constants | From | Where | Close);
        !has_comment(token) && (fits || word.is_name() || word.is_comparison())
    };
    let count = marked.iter().take_while(is_plain).count();
    let is_added = |token: &Features| match word(token) {
        End => has_comment(token),
        other => matches!(other, And | AndConstant | Or | OrConstant | Union | Except),
    };
    if marked.get(count).is_some_and(is_added) { count } else { 0 }
}

/// Whole operands with paired brackets. A comment that ends the statement stands alone.
pub(crate) fn readable(tokens: &[Features], marked: Range<usize>) -> Range<usize> {
    let word_at = |at: usize| word(&tokens[at]);
    let mut start = marked.start + host_tokens(&tokens[marked.clone()]);
    let mut end = marked.end;
    if word_at(start) == Word::End {
        return start..end;
    }

    let depths = (start..end).scan(0, |depth, at| {
        *depth += nesting(word_at(at));
        Some(*depth)
    });
    let mut unopened = -depths.min().unwrap_or(0).min(0);
    let first = start.saturating_sub(MAX_GROWTH);
    while start > first {
        let (this, before) = (word_at(start), word_at(start - 1));
        let is_edge = begins_part(this)
            || matches!(this, Word::Concatenate | Word::Comma)
            || (this != Word::From && nesting(this) >= 0 && !this.is_operator())
                && (begins_part(before) || matches!(before, Word::Comma | Word::By));
        if unopened <= 0 && (is_edge || nesting(before) > 0) {
            break;
        }
        start -= 1;
        unopened -= nesting(before);
    }

    let mut depth: isize = (start..end).map(|at| nesting(word_at(at))).sum();
    let last = (end + MAX_GROWTH).min(tokens.len());
    while end < last && word_at(end - 1) != Word::End {
        let (latest, next) = (word_at(end - 1), word_at(end));
        let is_edge = begins_part(next) || nesting(next) < 0 || next == Word::Comma;
        let dangles = begins_part(latest) || matches!(latest, Word::All | Word::Comma);
        if matches!(next, Word::End | Word::CodeClose) || (depth <= 0 && is_edge && !dangles) {
            break;
        }
        depth += nesting(next);
        end += 1;
    }
    start..end
}

#[cfg(test)]
mod tests {
    use sqlguard_shape::{Dialect, excerpt, normalise};

    use super::*;

    fn widened(text: &str, marked: &str) -> String {
        let start = text.find(marked).unwrap();
        let mut found = Vec::new();
        normalise(text.as_bytes(), Dialect::default(), &mut |window| {
            let before = |at| window.tokens.iter().filter(|token| token.span.start < at).count();
            let features: Vec<Features> = window.features().collect();
            found =
                excerpt(window, readable(&features, before(start)..before(start + marked.len())));
        })
        .unwrap();
        String::from_utf8(found).unwrap()
    }

    #[test]
    fn a_fragment_grows_to_whole_operands() {
        let status = "select a, (select max(b) from t) from u";
        assert_eq!(widened(status, "b) from"), "max(b) from t");
        assert_eq!(widened(status, ") from t"), "max(b) from t");
        let filter = "select a from t where (b = 1) or (c in (1) and d) order by a";
        assert_eq!(widened(filter, ") or (c"), "or (c in (...) and d)");
        assert_eq!(widened(filter, "1) or (c"), "or (c in (...) and d)");
        let union = "select a from t where b = 1 union all select c from u limit 1";
        assert_eq!(widened(union, "union"), "union all select c from u");
    }
}
