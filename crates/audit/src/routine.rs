//! Audits the routines of one file or database together, each after those that it calls.

use std::collections::{BTreeMap, HashMap, HashSet};

use pg_query::protobuf::{FunctionParameter, FunctionParameterMode as Mode, TypeName};

use crate::definition::{self, Definition, Found, may_run_sql, strings};
use crate::flow::Flow;
use crate::summary::{Outline, Summary, callees_first};
use crate::text::Text;
use crate::variant::Origin;
use crate::{Audit, pattern, plpgsql, python};

/// No value of these types can hold SQL. A `reg` type prints its name quoted.
const HARMLESS_TYPES: &str = "int int2 int4 int8 integer smallint bigint numeric decimal float float4 float8
    real double bool boolean date time timetz timestamp timestamptz interval uuid oid xid inet cidr money
    regclass regtype regrole regnamespace regproc regprocedure regconfig bit pg_lsn";
/// A call is followed into so many functions of one name.
const MAX_OVERLOADS: usize = 32;

#[derive(Default)]
pub struct Routines {
    /// Each with the number of the text that it stood in.
    definitions: Vec<(usize, Definition)>,
    known: Known,
    audits: BTreeMap<usize, Audit>,
    text_count: usize,
}

struct Callee {
    schema: Option<String>,
    /// How many arguments a call must give.
    required: usize,
    summary: Summary,
}

/// What the file says of its types, and of the functions that have been followed so far.
#[derive(Default)]
pub struct Known {
    harmless_types: HashSet<String>,
    functions: HashMap<String, Vec<Callee>>,
}

impl Known {
    /// Takes a type as it is written, such as `pg_catalog."numeric"(5)[]`.
    pub fn is_harmless(&self, type_name: &str) -> bool {
        let bare = type_name.split(['(', '[']).next().and_then(|name| name.rsplit('.').next());
        let word = bare.and_then(|bare| bare.split_whitespace().next()).unwrap_or_default();
        let name = word.trim_matches('"').to_ascii_lowercase();
        self.harmless_types.contains(&name)
            || HARMLESS_TYPES
                .split_ascii_whitespace()
                .any(|listed| listed == name.trim_start_matches('_'))
    }

    fn is_harmless_type(&self, type_name: Option<&TypeName>) -> bool {
        let name = type_name
            .filter(|name| !name.pct_type)
            .and_then(|name| strings(&name.names).next_back());
        name.is_some_and(|name| self.is_harmless(name))
    }

    /// The arguments' types are not known, so any overload that takes so many may be meant.
    pub fn callees(&self, name: &[&str], count: usize) -> Vec<&Summary> {
        let Some((name, schema)) = name.split_last() else { return Vec::new() };
        let fits = |callee: &&Callee| {
            let summary = &callee.summary;
            schema.last().zip(callee.schema.as_deref()).is_none_or(|(one, other)| *one == other)
                && count >= callee.required
                && (count <= summary.parameters.len() || summary.variadic.is_some())
        };
        let overloads = self.functions.get(*name).into_iter().flatten();
        overloads.take(MAX_OVERLOADS).filter(fits).map(|callee| &callee.summary).collect()
    }
}

fn is_passed(parameter: &&FunctionParameter) -> bool {
    !matches!(parameter.mode(), Mode::FuncParamOut | Mode::FuncParamTable)
}

/// What a later definition must share with an earlier one to replace it.
fn signature(definition: &Definition) -> (&[String], Vec<&str>) {
    let types = definition.parameters.iter().filter(is_passed);
    let types =
        types.filter_map(|parameter| strings(&parameter.arg_type.as_ref()?.names).next_back());
    (&definition.name, types.collect())
}

impl Routines {
    /// Takes the next statement of a script. `first_line` is the line on which it begins.
    pub fn add(&mut self, sql: &[u8], first_line: usize) {
        let number = self.text_count;
        self.text_count += 1;
        definition::find(sql, first_line, &mut |found| match found {
            Found::Routine(definition) => self.definitions.push((number, *definition)),
            Found::Type { name, made_of } => {
                if made_of.iter().all(|part| self.known.is_harmless_type(Some(part))) {
                    self.known.harmless_types.insert(name.to_ascii_lowercase());
                }
            }
            Found::Unreadable { line, why } => {
                self.audits.entry(number).or_default().skipped.push((line, why))
            }
        });
    }

    /// By the number of the text, counted from 0 in the order in which they were added.
    pub fn audit(mut self) -> BTreeMap<usize, Audit> {
        let definitions = || self.definitions.iter().map(|(_, definition)| definition);
        let names: Vec<_> =
            definitions().map(|one| one.name[one.name.len() - 1].to_lowercase()).collect();
        let bodies: Vec<_> = definitions().map(|one| one.body.to_lowercase()).collect();
        let outlines = names.iter().zip(&bodies).map(|(name, body)| Outline {
            name,
            calls: pattern!(r#"([\w$]+)"?\s*\("#)
                .captures_iter(body)
                .map(|call| call.extract::<1>().1[0])
                .collect(),
            may_hold_sql: may_run_sql(body),
        });
        let latest: HashMap<_, _> = definitions().map(signature).zip(0..).collect();
        for position in callees_first(&outlines.collect::<Vec<_>>()) {
            let (number, definition) = &self.definitions[position];
            let audit = self.audits.entry(*number).or_default();
            let Some(summary) = follow(definition, position, &self.known, audit) else { continue };
            if let [schema @ .., name] = &definition.name[..]
                && latest[&signature(definition)] == position
            {
                let required = definition.parameters.iter().filter(is_passed);
                let required = required.filter(|parameter| parameter.defexpr.is_none()).count();
                let callee = Callee { schema: schema.last().cloned(), required, summary };
                self.known.functions.entry(name.clone()).or_default().push(callee);
            }
        }
        self.audits
    }
}

/// Gives a summary, if the routine could be followed from end to end.
fn follow(
    definition: &Definition,
    position: usize,
    known: &Known,
    audit: &mut Audit,
) -> Option<Summary> {
    let Definition { body, line, language, .. } = definition;
    let name = definition.name.join(".");
    let title = match language.as_str() {
        "plpgsql" => "PL/pgSQL",
        "sql" => "SQL",
        _ if language.starts_with("plpython") => "PL/Python",
        "c" | "internal" => return None,
        _ => {
            let why = format!("{name}: the audit does not read {language}");
            audit.skipped.extend(may_run_sql(body).then_some((*line, why)));
            return None;
        }
    };
    let mut flow = Flow::new(&name, title, definition.is_security_definer, body);
    flow.blank.body_offset = line - 1;
    flow.summary = Summary::new(position);
    // The Python audit counts lines from the start of the body.
    let shift = if title == "PL/Python" { line - 1 } else { 0 };
    let (outputs, harmless) = bind(definition, line - shift, known, &mut flow);
    let outcome = match title {
        "PL/Python" => python::audit_body(body, &mut flow),
        _ => {
            let is_sql = title == "SQL";
            let function =
                plpgsql::Function { body, first_line: *line, is_sql, outputs: &outputs, harmless };
            plpgsql::audit(function, known, &mut flow)
        }
    };
    let problem = outcome.err().or(flow.problem);
    let is_whole = problem.is_none() && title != "PL/Python";
    audit.skipped.extend(problem.map(|why| (*line, format!("{name}: {why}"))));
    flow.findings.sort_by_key(|finding| finding.line);
    for mut finding in flow.findings {
        finding.line += shift;
        finding.path.iter_mut().for_each(|step| step.line += shift);
        audit.findings.push(finding);
    }
    if flow.summary.results.is_empty() || known.is_harmless_type(definition.result.as_ref()) {
        flow.summary.results = vec![(String::new(), Text::harmless())];
    }
    is_whole.then_some(flow.summary)
}

/// Gives the names of the OUT parameters, and of those whose type can hold no SQL.
fn bind(
    definition: &Definition,
    line: usize,
    known: &Known,
    flow: &mut Flow,
) -> (Vec<String>, HashSet<String>) {
    let (mut outputs, mut harmless) = (Vec::new(), HashSet::new());
    for (number, parameter) in (1..).zip(&definition.parameters) {
        let position = format!("${number}");
        let name = if parameter.name.is_empty() { &position } else { &parameter.name };
        let mut value = Text::harmless();
        if known.is_harmless_type(parameter.arg_type.as_ref()) {
            harmless.insert(name.clone());
        } else if is_passed(&parameter) {
            value = Text::input(Origin::Request, name, line);
        }
        if parameter.mode() == Mode::FuncParamVariadic {
            flow.summary.variadic = Some(flow.summary.parameters.len());
        }
        if is_passed(&parameter) {
            value = flow.summary.add_parameter(name, &value);
        }
        if !is_passed(&parameter) || parameter.mode() == Mode::FuncParamInout {
            outputs.push(name.clone());
        }
        // In SQL, the name of a result is no variable, and would hide the column that fills it.
        if is_passed(&parameter) || definition.language != "sql" {
            flow.variables.set(name, value.clone());
            flow.variables.set(&position, value);
        }
    }
    (outputs, harmless)
}
