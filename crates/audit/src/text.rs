//! What is known of a string without running the code that builds it.

use std::collections::HashSet;
use std::rc::Rc;

use crate::Step;

const MAX_VARIANTS: usize = 8;
const MAX_PARTS: usize = 2000;
const MAX_STEPS: usize = 12;

/// In rising order of how surely a stranger can choose the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// The name of a table or the like, as the catalogs hold it.
    Catalog,
    /// An attribute, a column or the result of a call.
    Stored,
    Argument,
    /// A web request, or an argument of a function that SQL can call.
    Request,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoting {
    None,
    Identifier,
    Literal,
    /// Its single quotes were doubled, and none were put around it.
    Doubled,
    /// A format such as `%d`, or an annotation, says that it is a number.
    Number,
}

#[derive(Clone, Debug)]
pub struct Input {
    pub origin: Origin,
    pub quoting: Quoting,
    /// It went through a function that may have made anything of it, such as a query object.
    pub is_wrapped: bool,
    pub path: Vec<Step>,
}

#[derive(Clone, Debug)]
pub enum Part {
    Known(Rc<str>),
    /// Not known, and not able to hold SQL: a number, say.
    Harmless,
    Input(Rc<Input>),
}

/// The strings that a value may be, each in parts. A collection is any of its items.
#[derive(Clone, Debug)]
pub struct Text(Rc<[Vec<Part>]>);

impl From<Part> for Text {
    fn from(part: Part) -> Self {
        Self(Rc::new([vec![part]]))
    }
}

impl Text {
    pub fn known(text: &str) -> Self {
        Part::Known(text.into()).into()
    }

    pub fn harmless() -> Self {
        Part::Harmless.into()
    }

    pub fn input(origin: Origin, name: &str, line: usize) -> Self {
        let path = vec![Step { name: name.into(), line }];
        Part::Input(Rc::new(Input { origin, quoting: Quoting::None, is_wrapped: false, path }))
            .into()
    }

    pub fn variants(&self) -> &[Vec<Part>] {
        &self.0
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Rc<Input>> {
        self.0.iter().flat_map(|parts| inputs_of(parts))
    }

    pub fn is_same(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    pub fn then(&self, next: &Self) -> Self {
        let pairs = self.0.iter().flat_map(|one| next.0.iter().map(move |other| (one, other)));
        Self::pruned(
            pairs
                .map(|(one, other)| one.iter().chain(other).take(MAX_PARTS).cloned().collect())
                .collect(),
        )
    }

    pub fn joined(texts: impl IntoIterator<Item = Self>) -> Self {
        texts.into_iter().reduce(|one, next| one.then(&next)).unwrap_or_else(|| Self::known(""))
    }

    pub fn any(texts: impl IntoIterator<Item = Self>) -> Self {
        Self::pruned(texts.into_iter().flat_map(|text| text.0.to_vec()).collect())
    }

    /// Each `if` could double the variants, so only those that bring another input are sure to stay.
    fn pruned(mut variants: Vec<Vec<Part>>) -> Self {
        if variants.len() > MAX_VARIANTS {
            variants.sort_by_cached_key(|parts| {
                std::cmp::Reverse((inputs_of(parts).count(), parts.len()))
            });
            let (mut seen, mut is_first) = (HashSet::new(), true);
            variants.retain(|parts| {
                let key = |input: &Rc<Input>| (input.path[0].name.clone(), input.quoting as u8);
                let new = inputs_of(parts).filter(|input| seen.insert(key(input))).count();
                std::mem::take(&mut is_first) || new > 0
            });
            variants.truncate(MAX_VARIANTS);
        }
        if variants.is_empty() { Self::harmless() } else { Self(variants.into()) }
    }

    /// Rebuilds each known part, as a format string's placeholders do.
    pub fn expand(&self, mut rebuild: impl FnMut(&str, usize) -> Self) -> Self {
        Self::any(self.0.iter().enumerate().map(|(variant, parts)| {
            Self::joined(parts.iter().map(|part| match part {
                Part::Known(text) => rebuild(text, variant),
                other => other.clone().into(),
            }))
        }))
    }

    pub fn replacing(&self, old: &str, new: &Self) -> Self {
        self.expand(|known, _| {
            Self::joined(
                known.split(old).flat_map(|piece| [new.clone(), Self::known(piece)]).skip(1),
            )
        })
    }

    fn changed(&self, change: impl Fn(&mut Input)) -> Self {
        let renew = |part: &Part| match part {
            Part::Input(input) => {
                let mut input = Input::clone(input);
                change(&mut input);
                Part::Input(input.into())
            }
            other => other.clone(),
        };
        Self(self.0.iter().map(|parts| parts.iter().map(renew).collect()).collect())
    }

    /// The same, once it has been put into a variable.
    pub fn through(&self, name: &str, line: usize) -> Self {
        self.changed(|input| {
            if input.path.len() < MAX_STEPS
                && input.path.last().is_none_or(|last| last.name != name)
            {
                input.path.push(Step { name: name.into(), line });
            }
        })
    }

    /// An attribute or item of this, named in full if this is the input itself.
    pub fn member(&self, name: &str) -> Self {
        self.derived().changed(|input| {
            if let [only] = &mut input.path[..] {
                only.name = name.into();
            }
        })
    }

    /// What an unknown function makes of it: no known text, and its likeliest input.
    pub fn derived(&self) -> Self {
        let worst =
            self.inputs().max_by_key(|input| (input.quoting == Quoting::None, input.origin));
        worst.map_or(Part::Harmless, |input| Part::Input(input.clone())).into()
    }

    pub fn wrapped(&self) -> Self {
        self.derived().changed(|input| input.is_wrapped = true)
    }

    pub fn quoted(&self, quoting: Quoting) -> Self {
        self.derived().changed(|input| input.quoting = quoting)
    }
}

fn inputs_of(parts: &[Part]) -> impl Iterator<Item = &Rc<Input>> {
    parts.iter().filter_map(|part| if let Part::Input(input) = part { Some(input) } else { None })
}
