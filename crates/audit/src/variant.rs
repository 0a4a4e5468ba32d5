//! One string that a value may be, in parts. Their number and length are bounded, and what is dropped
//! to keep them so is only what says nothing new about where an input lands.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::rc::Rc;

use crate::Step;

/// So many variants are all kept.
const FEW_VARIANTS: usize = 8;
/// Beyond so many, a variant is kept only for a new kind of input or place.
const MANY_VARIANTS: usize = 256;
const TEMPLATE_PARTS: usize = 8;
const MAX_PARTS: usize = 400;
/// What a variant with too many parts keeps at each end.
const END_PARTS: usize = 100;
const MAX_FIXED: usize = 4;

/// In rising order of how surely a stranger can choose the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Origin {
    /// The name of a table or the like, as the catalogs hold it.
    Catalog,
    /// An attribute, a column or the result of a call.
    Stored,
    Argument,
    /// A web request, or an argument of a function that SQL can call.
    Request,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quoting {
    None,
    Identifier,
    Literal,
    /// Its single quotes were doubled, and none were put around it.
    Doubled,
    /// A format such as `%d`, or an annotation, says that it is a number.
    Number,
}

#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// The function's number in its file.
    pub function: usize,
    pub position: usize,
    /// The input is the argument's own text, and not something made from it.
    pub is_whole: bool,
}

#[derive(Clone, Debug)]
pub struct Input {
    pub origin: Origin,
    pub quoting: Quoting,
    /// It went through a function that may have made anything of it, such as a query object.
    pub is_wrapped: bool,
    pub path: Vec<Step>,
    pub parameter: Option<Parameter>,
}

#[derive(Clone, Debug)]
pub enum Part {
    Known(Rc<str>),
    /// Not known, and not able to hold SQL: a number, say.
    Harmless,
    Input(Rc<Input>),
}

#[derive(Debug)]
pub struct Variant {
    pub parts: Vec<Part>,
    /// Inputs that hold a fixed value whenever the string is this one.
    pub fixed: Vec<Rc<Input>>,
}

impl Variant {
    pub fn inputs(&self) -> impl Iterator<Item = &Rc<Input>> {
        self.parts
            .iter()
            .filter_map(|part| if let Part::Input(input) = part { Some(input) } else { None })
    }

    pub fn then(&self, next: &Self) -> Self {
        let beside = |fixed: &[Rc<Input>], part: &Part| match part {
            Part::Input(input) if fixed.iter().any(|one| Rc::ptr_eq(one, input)) => Part::Harmless,
            other => other.clone(),
        };
        let first = self.parts.iter().map(|part| beside(&next.fixed, part));
        let parts: Vec<_> =
            first.chain(next.parts.iter().map(|part| beside(&self.fixed, part))).collect();
        Self {
            parts: if parts.len() > MAX_PARTS { shortened(&parts) } else { parts },
            fixed: next.fixed.iter().chain(&self.fixed).take(MAX_FIXED).cloned().collect(),
        }
    }

    pub fn given(self: &Rc<Self>, fixed: &[Rc<Input>]) -> Rc<Self> {
        if !self.parts.iter().any(|part| matches!(part, Part::Known(_))) {
            return self.clone();
        }
        let fixed = fixed.iter().take(MAX_FIXED).cloned().collect();
        self.then(&Self { parts: Vec::new(), fixed }).into()
    }
}

/// A rough idea of the place that a text has reached.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Context {
    is_in_string: bool,
    /// The last mark that is no quote, or `y` for ORDER BY, or `a` for any other word.
    after: u8,
}

impl Context {
    fn pass(&mut self, part: &Part) {
        let Part::Known(text) = part else { return };
        self.is_in_string ^= memchr::memchr_iter(b'\'', text.as_bytes()).count() % 2 == 1;
        match text.bytes().rfind(|byte| !b"' \t\n".contains(byte)) {
            Some(mark) if b"=<>(,".contains(&mark) => self.after = mark,
            Some(b'y' | b'Y') => self.after = b'y',
            Some(_) => self.after = b'a',
            None => {}
        }
    }
}

/// What a variant may have that no other has.
#[derive(PartialEq, Eq, Hash)]
enum Trait<'a> {
    /// An input in a place. It is told from others of its kind by name while there is room.
    Landing(Option<&'a str>, Origin, Quoting, bool, Context),
    /// A text that may have placeholders, and whether it holds on every path.
    Template(*const u8, bool),
    /// Where more text would land.
    End(Context),
}

fn landing(input: &Input, context: Context, by_name: bool) -> Trait<'_> {
    let name = by_name.then_some(input.path[0].name.as_str());
    Trait::Landing(name, input.origin, input.quoting, input.is_wrapped, context)
}

fn may_have_placeholders(part: &Part) -> bool {
    matches!(part, Part::Known(text) if text.contains(['{', '%']))
}

/// Each `if` could double the variants, so of many only those stay that bring something new.
pub fn pruned(mut variants: Vec<Rc<Variant>>) -> Vec<Rc<Variant>> {
    if variants.len() > 1 {
        let mut seen = HashSet::new();
        variants.retain(|variant| {
            seen.insert(
                (!matches!(variant.parts[..], [Part::Harmless])).then_some(Rc::as_ptr(variant)),
            )
        });
    }
    if variants.len() <= FEW_VARIANTS {
        return variants;
    }
    variants.sort_by_cached_key(|variant| {
        let is_template = variant.parts.iter().take(TEMPLATE_PARTS).any(may_have_placeholders);
        Reverse((variant.inputs().count(), is_template, variant.parts.len()))
    });
    let (mut seen, mut kept) = (HashSet::new(), Vec::new());
    for variant in &variants {
        let has_room = kept.len() < MANY_VARIANTS;
        // Long texts are costly to keep, and are seldom templates.
        let may_be_template =
            has_room && (variant.parts.len() <= TEMPLATE_PARTS || kept.len() < FEW_VARIANTS / 2);
        let (mut context, known) = (Context::default(), seen.len());
        for part in &variant.parts {
            match part {
                Part::Input(input) => seen.extend([landing(input, context, has_room)]),
                Part::Known(text)
                    if may_be_template
                        && (variant.parts.len() == 1 || may_have_placeholders(part)) =>
                {
                    seen.insert(Trait::Template(text.as_ptr(), variant.fixed.is_empty()));
                }
                _ => {}
            }
            context.pass(part);
        }
        seen.insert(Trait::End(context));
        if seen.len() > known {
            kept.push(variant.clone());
        }
    }
    kept
}

/// Keeps both ends, and from between them each new input with the text before it.
fn shortened(parts: &[Part]) -> Vec<Part> {
    let (head, rest) = parts.split_at(END_PARTS);
    let (middle, tail) = rest.split_at(rest.len() - END_PARTS);
    let (mut kept, mut seen, mut context) = (head.to_vec(), HashSet::new(), Context::default());
    head.iter().for_each(|part| context.pass(part));
    // What is dropped may have opened or closed a string.
    let gap = |from: Context, to: Context| {
        Part::Known(if from.is_in_string == to.is_in_string { " " } else { " ' " }.into())
    };
    let (mut reached, mut before) = (context, None);
    for part in middle {
        if let Part::Input(input) = part
            && seen.insert(landing(input, context, kept.len() < 2 * END_PARTS))
        {
            kept.push(gap(reached, before.map_or(context, |(start, _)| start)));
            kept.extend(before.map(|(_, text)| text).into_iter().chain([part]).cloned());
            reached = context;
        }
        before = matches!(part, Part::Known(_)).then_some((context, part));
        context.pass(part);
    }
    kept.push(gap(reached, context));
    kept.extend_from_slice(tail);
    kept
}
