//! The places in a statement where an application could have pasted an input.

use std::ops::Range;

use sqlguard_shape::{Clause, Form, Word};

use super::terms::Term;

/// What stands at a point. The likelier places for an input come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Filling {
    Number,
    String,
    List,
    SortKeys,
    Options,
    Table,
    /// Nothing: the statement ends here.
    End,
    Columns,
    Name,
    /// The AND between two conditions.
    Connector,
}

#[derive(Clone, Debug)]
pub struct Point {
    pub filling: Filling,
    pub terms: Range<usize>,
}

/// In the order of their starts. A sort key or a select list can hold further points.
pub fn points(terms: &[Term]) -> Vec<Point> {
    use Word::*;
    // Every query would be an edit of `SELECT 1`.
    let is_distinct = terms.get(1).is_some_and(|term| term.word == Distinct);
    if terms.len() <= 3 + usize::from(is_distinct) && terms[0].word == Select {
        return Vec::new();
    }
    let has_from = terms.iter().any(|term| term.clause == Clause::From);
    let mut points: Vec<Point> = Vec::with_capacity(terms.len() / 2);
    // For each open bracket, the point of several terms that is being read in it.
    let (mut reading, mut outer) = (None::<usize>, Vec::new());
    let mut previous = Padding;
    for (at, term) in terms.iter().enumerate() {
        let ends_run = term.nesting() < 0
            || matches!(term.word, Order | Having | Limit | Offset | Fetch | For | Union | Except)
            || matches!(term.word, Where | Returning | Into | End | CodeClose)
            || (term.word == From && term.clause == Clause::From);
        if let Some(run) = reading.take_if(|_| ends_run) {
            points[run].terms.end = at;
        }
        match term.nesting() {
            1 => outer.push(reading.take()),
            -1 => reading = outer.pop().flatten(),
            _ => {}
        }

        let single = match term.form {
            // These are the grammar's, or a query builder's own `WHERE true` and `1 = 1`.
            _ if matches!(term.word, Null | True | False) && !previous.is_comparison() => None,
            _ if matches!(term.word, Zero | One) => None,
            Form::Bare | Form::Quoted if term.word == Constants => Some(Filling::List),
            Form::Bare => Some(Filling::Number),
            Form::Quoted => Some(Filling::String),
            _ if is_table(terms, at) => Some(Filling::Table),
            _ if matches!(term.word, And | AndConstant) => Some(Filling::Connector),
            _ => (term.word.is_name()
                && matches!(term.clause, Clause::Where | Clause::Having | Clause::Set))
            .then_some(Filling::Name),
        };
        if single.is_some() && previous == Open {
            points.extend(arguments(terms, at));
        }
        points.extend(single.map(|filling| Point { filling, terms: at..at + 1 }));

        let takes_options = matches!(previous, Explain | Maintenance)
            || (previous == With && terms[0].word != With && term.clause != Clause::Select);
        let run = match term.word {
            By if matches!(previous, Order | Group) => Some((Filling::SortKeys, at + 1)),
            Select if !has_from => None,
            Select | Returning => Some((Filling::Columns, at + 1)),
            Open if takes_options => Some((Filling::Options, at + 1)),
            For if terms[0].word == Select => Some((Filling::Options, at)),
            _ => None,
        };
        if let Some((filling, start)) = run {
            reading = Some(points.len());
            points.push(Point { filling, terms: start..start });
        }
        previous = term.word;
    }
    // A statement with no other point, such as COMMIT, is not one that an application builds.
    if !points.is_empty() {
        points.push(Point { filling: Filling::End, terms: terms.len() - 1..terms.len() - 1 });
    }
    points
}

/// Several values in a row, as in `f(?, ?)`. An input at one can have the others folded into a list.
fn arguments(terms: &[Term], start: usize) -> Option<Point> {
    let is_value = |term: &Term| matches!(term.form, Form::Bare | Form::Quoted);
    let pairs = terms[start + 1..].as_chunks().0.iter();
    let further =
        pairs.take_while(|[comma, value]| comma.word == Word::Comma && is_value(value)).count();
    (further > 0 && is_value(&terms[start]))
        .then(|| Point { filling: Filling::List, terms: start..start + 1 + 2 * further })
}

/// Whether the term names a table, or a function that stands for one.
pub fn is_table(terms: &[Term], at: usize) -> bool {
    use Word::*;
    // Brackets before a table only group its joins.
    let mut earlier = terms[..at].iter().rev().take(4).filter(|term| term.word != Open);
    let (term, Some(lead)) = (terms[at], earlier.next()) else { return false };
    let is_led = match lead.word {
        From | Comma => term.clause == Clause::From,
        Update => earlier.next().is_none_or(|before| !matches!(before.word, For | Do)),
        Into | Table | Truncate | Copy | Maintenance => terms[at - 1].word != Open,
        word => word == Join,
    };
    let is_relation = term.word.is_catalog() && !term.word.is_function();
    is_led && (term.word.is_name() || is_relation || term.word == User)
}
