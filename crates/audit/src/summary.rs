//! What a call to a function of the same file gives and runs, in terms of its arguments.

use std::collections::HashMap;

use crate::text::Text;
use crate::variant::Part;

#[derive(Default)]
pub struct Arguments<'a> {
    pub unnamed: Vec<Text>,
    pub named: Vec<(&'a str, Text)>,
    /// A collection that may hold any of the others.
    pub rest: Option<Text>,
}

impl Arguments<'_> {
    pub fn all(&self) -> impl Iterator<Item = &Text> {
        self.unnamed.iter().chain(self.named.iter().map(|(_, value)| value)).chain(&self.rest)
    }

    pub fn by_name(&self, name: &str) -> Option<&Text> {
        self.named.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }
}

#[derive(Default)]
pub struct Summary {
    /// The function's number in its file.
    pub function: usize,
    pub parameters: Vec<String>,
    /// The position of a parameter that takes all further arguments.
    pub variadic: Option<usize>,
    /// Each column that it returns, with its name if it has one.
    pub results: Vec<(String, Text)>,
    /// The SQL that it runs with a parameter in it.
    runs: Option<Text>,
}

impl Summary {
    pub fn new(function: usize) -> Self {
        Self { function, ..Self::default() }
    }

    /// Declares the next parameter, and gives the value that stands for it.
    pub fn add_parameter(&mut self, name: &str, value: &Text) -> Text {
        self.parameters.push(name.into());
        value.as_parameter(self.function, self.parameters.len() - 1)
    }

    pub fn add_result(&mut self, column: usize, name: &str, value: Text) {
        match self.results.get_mut(column) {
            Some((_, earlier)) => *earlier = Text::any([earlier.clone(), value]),
            None => self.results.push((name.into(), value)),
        }
    }

    pub fn add_run(&mut self, sql: &Text) {
        let is_parameter = |part: &Part| matches!(part, Part::Input(input) if input.parameter.is_some_and(|one| one.function == self.function));
        if let Some(sql) = sql.only(|parts| parts.iter().any(is_parameter)) {
            self.runs = Some(Text::any(self.runs.take().into_iter().chain([sql])));
        }
    }

    /// The value of each parameter in a call.
    pub fn bind(&self, arguments: &Arguments) -> Vec<Text> {
        let value = |(position, name): (usize, &String)| {
            if self.variadic == Some(position) {
                return Text::any(
                    arguments.all().skip(position.min(arguments.unnamed.len())).cloned(),
                );
            }
            let given = arguments.by_name(name).or(arguments.unnamed.get(position));
            given.or(arguments.rest.as_ref()).cloned().unwrap_or_else(Text::harmless)
        };
        self.parameters.iter().enumerate().map(value).collect()
    }

    /// `name` and `line` are the call's, and go into each input's path.
    pub fn results_of(&self, values: &[Text], name: &str, line: usize) -> Vec<(String, Text)> {
        let step = format!("{name}()");
        let result = |value: &Text| {
            value.called_with(self.function, values, Part::clone).through(&step, line)
        };
        self.results.iter().map(|(column, value)| (column.clone(), result(value))).collect()
    }

    /// The function's own inputs are left out, since they are reported in it.
    pub fn run_by(&self, values: &[Text]) -> Option<Text> {
        Some(self.runs.as_ref()?.called_with(self.function, values, |_| Part::Harmless))
    }
}

/// What is needed of a function to put it in order.
pub struct Outline<'a> {
    pub name: &'a str,
    /// The names that it may call.
    pub calls: Vec<&'a str>,
    pub may_hold_sql: bool,
}

/// The positions of the functions that are worth following, each after those that it calls. They are
/// those that may hold SQL, their callers, and whatever any of these call.
pub fn callees_first(functions: &[Outline]) -> Vec<usize> {
    // A name is a node too, which leads to each function of that name. So overloads add no more edges
    // than there are of them.
    let mut edges = vec![Vec::new(); functions.len()];
    let mut names = HashMap::new();
    for (position, function) in functions.iter().enumerate() {
        let node = *names.entry(function.name).or_insert(edges.len());
        edges.resize(edges.len().max(node + 1), Vec::new());
        edges[node].push(position);
    }
    for (position, function) in functions.iter().enumerate() {
        edges[position].extend(function.calls.iter().filter_map(|name| names.get(name)));
    }
    let mut callers = vec![Vec::new(); edges.len()];
    for (node, targets) in edges.iter().enumerate() {
        targets.iter().for_each(|&target| callers[target].push(node));
    }
    let with_sql = (0..functions.len()).filter(|&position| functions[position].may_hold_sql);
    let mut roots = postorder(&callers, with_sql);
    roots.retain(|&node| node < functions.len());
    roots.sort_unstable();
    postorder(&edges, roots).into_iter().filter(|&node| node < functions.len()).collect()
}

fn postorder(edges: &[Vec<usize>], roots: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; edges.len()]);
    let mut stack = Vec::new();
    for root in roots {
        let mut next = Some(root);
        loop {
            if let Some(node) = next.filter(|&node| !std::mem::replace(&mut is_seen[node], true)) {
                stack.push((node, edges[node].iter()));
            }
            let Some((node, targets)) = stack.last_mut() else { break };
            next = targets.next().copied();
            if next.is_none() {
                order.push(*node);
                stack.pop();
            }
        }
    }
    order
}
