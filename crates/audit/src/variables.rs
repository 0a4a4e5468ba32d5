//! A function's variables as its statements run. A branch costs only as much as it changes.

use std::collections::HashMap;
use std::rc::Rc;

use crate::text::Text;
use crate::variant::Input;

/// What a condition shows: that a variable, which had this value, holds nothing but a fixed text.
#[derive(Clone)]
pub struct Check {
    pub name: String,
    pub value: Text,
}

/// The checks that hold where a condition is true, and where it is false.
#[derive(Default)]
pub struct Checks {
    pub if_true: Vec<Check>,
    pub if_false: Vec<Check>,
}

impl Checks {
    pub fn of(name: &str, value: Text) -> Self {
        let check = value.has_input().then(|| Check { name: name.into(), value });
        Self { if_true: check.into_iter().collect(), if_false: Vec::new() }
    }

    pub fn negated(self) -> Self {
        Self { if_true: self.if_false, if_false: self.if_true }
    }

    pub fn negated_if(self, is_negated: bool) -> Self {
        if is_negated { self.negated() } else { self }
    }

    pub fn and(mut self, other: Self) -> Self {
        self.if_true.extend(other.if_true);
        self.if_false.retain(|one| other.if_false.iter().any(|other| other.name == one.name));
        self
    }

    pub fn or(self, other: Self) -> Self {
        self.negated().and(other.negated()).negated()
    }
}

/// What one path through the code has changed.
#[derive(Default)]
pub struct Branch {
    changes: HashMap<String, Text>,
    /// The inputs that were checked on the way.
    fixed: Vec<Rc<Input>>,
}

/// How to undo a branch that is being followed.
#[derive(Default)]
struct Undo {
    earlier: HashMap<String, Option<Text>>,
    fixed: Vec<Rc<Input>>,
}

#[derive(Default)]
pub struct Variables {
    own: HashMap<String, Text>,
    /// Those of the functions around this one, outermost first.
    outer: Vec<(HashMap<String, Text>, Vec<Undo>)>,
    open: Vec<Undo>,
}

impl Variables {
    pub fn get(&self, name: &str) -> Option<&Text> {
        self.own
            .get(name)
            .or_else(|| self.outer.iter().rev().find_map(|(scope, _)| scope.get(name)))
    }

    pub fn set(&mut self, name: &str, value: Text) {
        let earlier = self.own.insert(name.into(), value);
        if let Some(undo) = self.open.last_mut() {
            undo.earlier.entry(name.into()).or_insert(earlier);
        }
    }

    /// Gives a field the value that it had all along, so that paths that do not change it keep that.
    pub fn introduce(&mut self, name: &str, value: Text) {
        if self.get(name).is_none() {
            self.own.insert(name.into(), value);
        }
    }

    pub fn enter_function(&mut self) {
        self.outer.push((std::mem::take(&mut self.own), std::mem::take(&mut self.open)));
    }

    pub fn leave_function(&mut self) {
        (self.own, self.open) = self.outer.pop().unwrap_or_default();
    }

    pub fn apply(&mut self, checks: &[Check]) {
        for Check { name, value } in checks {
            self.introduce(name, value.clone());
            self.set(name, Text::harmless());
            if let Some(undo) = self.open.last_mut() {
                undo.fixed.extend(value.inputs().cloned());
            }
        }
    }

    /// Begins a path that may not be taken.
    pub fn begin(&mut self) {
        self.open.push(Undo::default());
    }

    /// Ends the path that was begun last, and leaves the variables as they were before it.
    pub fn rewind(&mut self) -> Branch {
        let undo = self.open.pop().unwrap_or_default();
        let changes = undo.earlier.into_iter().filter_map(|(name, earlier)| {
            let later = match earlier {
                Some(earlier) => self.own.insert(name.clone(), earlier),
                None => self.own.remove(&name),
            };
            Some((name, later?))
        });
        Branch { changes: changes.collect(), fixed: undo.fixed }
    }

    /// The same for one arm of a choice, which also has what the failed conditions before it showed.
    pub fn rewind_arm(&mut self) -> Branch {
        let mut arm = self.rewind();
        if let Some(choice) = self.open.last() {
            for (name, value) in
                choice.earlier.keys().filter_map(|name| self.own.get_key_value(name))
            {
                arm.changes.entry(name.clone()).or_insert_with(|| value.clone());
            }
            arm.fixed.extend(choice.fixed.iter().cloned());
        }
        arm
    }

    /// Goes on from the end of any of these paths.
    pub fn join(&mut self, ends: &[Branch]) {
        let given =
            |value: &Text, end: &Branch| value.given(if ends.len() > 1 { &end.fixed } else { &[] });
        let mut by_name = HashMap::<&str, Vec<Text>>::new();
        for end in ends {
            for (name, value) in &end.changes {
                by_name.entry(name).or_default().push(given(value, end));
            }
        }
        for (name, mut values) in by_name {
            let mut unchanged = ends.iter().filter(|end| !end.changes.contains_key(name));
            match (self.get(name), ends.len() - values.len()) {
                (None, _) | (_, 0) => {}
                (Some(value), 1) => values.extend(unchanged.next().map(|end| given(value, end))),
                (Some(value), _) => values.push(value.clone()),
            }
            self.set(name, Text::any(values));
        }
    }

    /// Ends the path that was begun last, and goes on as if it may or may not have been taken.
    pub fn end_optional(&mut self) {
        let taken = self.rewind();
        self.join(&[taken, Branch::default()]);
    }
}
