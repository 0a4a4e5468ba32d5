//! What is known of a string without running the code that builds it.

use std::collections::HashMap;
use std::rc::Rc;

use crate::Step;
use crate::variant::{self, Input, Origin, Parameter, Part, Quoting, Variant};

const MAX_STEPS: usize = 12;
/// Beyond so many ways to join two texts, each variant is used and not each pair.
const MAX_PAIRS: usize = 64;

/// The strings that a value may be. A collection is any of its items.
#[derive(Clone, Debug)]
pub struct Text {
    variants: Rc<[Rc<Variant>]>,
    /// A dictionary's items, for as long as it is as it was written.
    by_key: Option<Rc<HashMap<String, Text>>>,
}

impl From<Part> for Text {
    fn from(part: Part) -> Self {
        Self::of([Rc::new(Variant { parts: vec![part], fixed: Vec::new() })])
    }
}

impl Text {
    fn of(variants: impl IntoIterator<Item = Rc<Variant>>) -> Self {
        let variants = variant::pruned(variants.into_iter().collect());
        if variants.is_empty() {
            return Self::harmless();
        }
        Self { variants: variants.into(), by_key: None }
    }

    pub fn known(text: &str) -> Self {
        Part::Known(text.into()).into()
    }

    pub fn harmless() -> Self {
        Part::Harmless.into()
    }

    pub fn input(origin: Origin, name: &str, line: usize) -> Self {
        let path = vec![Step { name: name.into(), line }];
        let input =
            Input { origin, quoting: Quoting::None, is_wrapped: false, path, parameter: None };
        Part::Input(input.into()).into()
    }

    /// The same, as what callers pass at this position.
    pub fn as_parameter(&self, function: usize, position: usize) -> Self {
        self.changed(|input| {
            input.parameter = Some(Parameter { function, position, is_whole: true })
        })
    }

    pub fn with_keys(self, by_key: HashMap<String, Text>) -> Self {
        Self { by_key: Some(by_key.into()), ..self }
    }

    pub fn item(&self, key: &Self) -> Option<Self> {
        self.by_key.as_ref()?.get(key.sole_text()?).cloned()
    }

    pub fn variants(&self) -> impl Iterator<Item = &[Part]> {
        self.variants.iter().map(|variant| &variant.parts[..])
    }

    pub fn sole_text(&self) -> Option<&str> {
        match &*self.variants {
            [only] if let [Part::Known(text)] = &only.parts[..] => Some(text),
            _ => None,
        }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Rc<Input>> {
        self.variants.iter().flat_map(|variant| variant.inputs())
    }

    pub fn has_input(&self) -> bool {
        self.inputs().next().is_some()
    }

    /// The variants that are wanted, if there are any.
    pub fn only(&self, mut is_wanted: impl FnMut(&[Part]) -> bool) -> Option<Self> {
        let kept: Vec<_> =
            self.variants.iter().filter(|one| is_wanted(&one.parts)).cloned().collect();
        (!kept.is_empty()).then(|| Self::of(kept))
    }

    pub fn then(&self, next: &Self) -> Self {
        let (ones, others) = (&self.variants, &next.variants);
        let join = |one: usize, other: usize| Rc::new(ones[one].then(&others[other]));
        match ones.len() * others.len() {
            pairs @ ..=MAX_PAIRS => {
                Self::of((0..pairs).map(|at| join(at / others.len(), at % others.len())))
            }
            _ => {
                // Each also meets the other side's first, which holds the most inputs.
                let with_first = (0..ones.len()).map(|at| join(at, 0));
                Self::of(with_first.chain((1..others.len()).map(|at| join(0, at))))
            }
        }
    }

    pub fn joined(texts: impl IntoIterator<Item = Self>) -> Self {
        texts.into_iter().reduce(|one, next| one.then(&next)).unwrap_or_else(|| Self::known(""))
    }

    pub fn any(texts: impl IntoIterator<Item = Self>) -> Self {
        let texts: Vec<_> = texts.into_iter().collect();
        match &texts[..] {
            [first, rest @ ..]
                if rest.iter().all(|one| Rc::ptr_eq(&one.variants, &first.variants)) =>
            {
                first.clone()
            }
            _ => Self::of(texts.iter().flat_map(|text| text.variants.iter().cloned())),
        }
    }

    /// The same, as it is only on a path on which these inputs were found to hold fixed values.
    pub fn given(&self, fixed: &[Rc<Input>]) -> Self {
        if fixed.is_empty() {
            return self.clone();
        }
        Self::of(self.variants.iter().map(|variant| variant.given(fixed)))
    }

    /// Rebuilds each part, which is given with the number of its variant.
    fn rebuilt(&self, mut rebuild: impl FnMut(&Part, usize) -> Self) -> Self {
        Self::any(self.variants.iter().enumerate().map(|(number, variant)| {
            let start = Variant { parts: Vec::new(), fixed: variant.fixed.clone() };
            let parts = variant.parts.iter().map(|part| rebuild(part, number));
            parts.fold(Self::of([start.into()]), |text, next| text.then(&next))
        }))
    }

    /// Rebuilds each known part, as a format string's placeholders do.
    pub fn expand(&self, mut rebuild: impl FnMut(&str, usize) -> Self) -> Self {
        self.rebuilt(|part, variant| match part {
            Part::Known(text) => rebuild(text, variant),
            other => other.clone().into(),
        })
    }

    pub fn replacing(&self, old: &str, new: &Self) -> Self {
        self.expand(|known, _| {
            Self::joined(
                known.split(old).flat_map(|piece| [new.clone(), Self::known(piece)]).skip(1),
            )
        })
    }

    /// Puts a call's arguments where the function's parameters stand. `other` gives the other inputs.
    pub fn called_with(
        &self,
        function: usize,
        arguments: &[Self],
        other: fn(&Part) -> Part,
    ) -> Self {
        if !self.has_input() {
            return self.clone();
        }
        self.rebuilt(|part, _| {
            let Part::Input(input) = part else { return part.clone().into() };
            let Some(parameter) = input.parameter.filter(|one| one.function == function) else {
                return other(part).into();
            };
            let argument =
                arguments.get(parameter.position).cloned().unwrap_or_else(Self::harmless);
            let argument = match input.quoting {
                Quoting::None if parameter.is_whole => argument,
                Quoting::None => argument.derived(),
                quoting => argument.quoted(quoting),
            };
            if input.is_wrapped { argument.wrapped() } else { argument }
        })
    }

    /// Renews the inputs that are `wanted`.
    fn changed_where(&self, wanted: impl Fn(&Input) -> bool, change: impl Fn(&mut Input)) -> Self {
        let renew_part = |part: &Part| match part {
            Part::Input(input) if wanted(input) => {
                let mut input = Input::clone(input);
                change(&mut input);
                Part::Input(input.into())
            }
            other => other.clone(),
        };
        let renew = |variant: &Rc<Variant>| match variant.inputs().any(|input| wanted(input)) {
            true => Rc::new(Variant {
                parts: variant.parts.iter().map(renew_part).collect(),
                fixed: variant.fixed.clone(),
            }),
            false => variant.clone(),
        };
        Self { variants: self.variants.iter().map(renew).collect(), by_key: self.by_key.clone() }
    }

    fn changed(&self, change: impl Fn(&mut Input)) -> Self {
        self.changed_where(|_| true, change)
    }

    /// The same, once it has been put into a variable. A long path keeps its start and its end.
    pub fn through(&self, name: &str, line: usize) -> Self {
        self.changed_where(
            |input| input.path.last().is_none_or(|last| last.name != name),
            |input| {
                input.path.truncate(MAX_STEPS - 1);
                input.path.push(Step { name: name.into(), line });
            },
        )
    }

    /// An attribute or item of this, named in full if this is the input itself.
    pub fn member(&self, name: &str) -> Self {
        self.derived().changed(|input| {
            if let [only] = &mut input.path[..] {
                only.name = name.into();
            }
        })
    }

    /// What an unknown function makes of it: no known text, and its likeliest input. Each parameter
    /// keeps its own, since a caller may pass input for any one of them.
    pub fn derived(&self) -> Self {
        let mut inputs: Vec<_> = self.inputs().collect();
        inputs.sort_by_key(|input| (input.quoting == Quoting::None, input.origin));
        let mut seen = std::collections::HashSet::new();
        let likeliest = inputs
            .into_iter()
            .rev()
            .filter(|input| seen.insert(input.parameter.map(|one| (one.function, one.position))));
        Self::any(likeliest.map(|input| {
            let parameter = input.parameter.map(|one| Parameter { is_whole: false, ..one });
            Part::Input(Input { parameter, ..Input::clone(input) }.into()).into()
        }))
    }

    pub fn wrapped(&self) -> Self {
        self.derived().changed(|input| input.is_wrapped = true)
    }

    pub fn quoted(&self, quoting: Quoting) -> Self {
        self.derived().changed(|input| input.quoting = quoting)
    }
}
