//! Finds the functions, procedures and DO blocks in SQL text, by PostgreSQL's parser.

use std::collections::HashSet;
use std::sync::LazyLock;

use pg_query::NodeEnum;
use pg_query::protobuf::{FunctionParameterMode, Node};
use regex::bytes::Regex;

use crate::flow::Flow;
use crate::text::{Origin, Text};
use crate::{Audit, plpgsql, python};

/// No value of these types can hold SQL. A `reg` type prints its name quoted.
const HARMLESS_TYPES: &str = "int int2 int4 int8 integer smallint bigint numeric decimal float float4 float8
    real double bool boolean date time timetz timestamp timestamptz interval uuid oid xid inet cidr money
    regclass regtype regrole regnamespace regproc regprocedure regconfig bit pg_lsn";

static WORTH_PARSING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?is-u)\bas\s+enum\b|\b(create\s+(or\s+replace\s+)?(function|procedure)|do)\b.*(execute|dblink|query_to_xml|plpy)";
    Regex::new(pattern).expect("a valid pattern")
});

/// Audits statements in the order of their script.
#[derive(Default)]
pub struct Routines {
    enums: HashSet<String>,
}

fn strings(nodes: &[Node]) -> impl DoubleEndedIterator<Item = &str> {
    nodes.iter().filter_map(|node| match &node.node {
        Some(NodeEnum::String(text)) => Some(text.sval.as_str()),
        _ => None,
    })
}

/// The value of an option such as LANGUAGE, and where it stands.
fn option<'a>(options: &'a [Node], name: &str) -> Option<(&'a Node, usize)> {
    options.iter().find_map(|node| match &node.node {
        Some(NodeEnum::DefElem(option)) if option.defname == name => {
            Some((&**option.arg.as_ref()?, option.location.max(0) as usize))
        }
        _ => None,
    })
}

fn text_of(node: &Node) -> Option<&str> {
    match &node.node {
        Some(NodeEnum::List(list)) => strings(&list.items).next(),
        _ => strings(std::slice::from_ref(node)).next(),
    }
}

impl Routines {
    /// Takes a type as it is written, such as `pg_catalog."numeric"(5)[]`.
    pub(crate) fn is_harmless(&self, type_name: &str) -> bool {
        let bare = type_name
            .split(['(', '['])
            .next()
            .unwrap_or_default()
            .rsplit('.')
            .next()
            .unwrap_or_default();
        let name = bare
            .split_whitespace()
            .next()
            .unwrap_or_default()
            .trim_matches('"')
            .to_ascii_lowercase();
        self.enums.contains(&name)
            || HARMLESS_TYPES
                .split_ascii_whitespace()
                .any(|listed| listed == name.trim_start_matches('_'))
    }

    /// `first_line` is the line on which `sql` begins.
    pub fn audit(&mut self, sql: &[u8], first_line: usize, audit: &mut Audit) {
        if !WORTH_PARSING.is_match(sql) {
            return;
        }
        // CREATE EXTENSION fills this in before the parser sees it.
        let sql = String::from_utf8_lossy(sql).replace("@extschema@", "public");
        let parsed = match pg_query::parse(&sql, 0) {
            Ok(parsed) => parsed.protobuf,
            Err(error) => return audit.skipped.push((first_line, error.to_string())),
        };
        for raw in &parsed.stmts {
            let (name, options, parameters, result) =
                match raw.stmt.as_ref().and_then(|node| node.node.as_ref()) {
                    Some(NodeEnum::CreateFunctionStmt(create)) => (
                        strings(&create.funcname).collect::<Vec<_>>().join("."),
                        &create.options,
                        &create.parameters[..],
                        create
                            .return_type
                            .as_ref()
                            .and_then(|result| strings(&result.names).next_back()),
                    ),
                    Some(NodeEnum::DoStmt(block)) => ("DO".into(), &block.args, &[][..], None),
                    Some(NodeEnum::CreateEnumStmt(create)) => {
                        self.enums.extend(
                            strings(&create.type_name).next_back().map(str::to_ascii_lowercase),
                        );
                        continue;
                    }
                    _ => continue,
                };
            let Some((body, at)) =
                option(options, "as").and_then(|(node, at)| Some((text_of(node)?, at)))
            else {
                continue;
            };
            let language = option(options, "language")
                .and_then(|(node, _)| text_of(node))
                .unwrap_or("plpgsql");
            let language = match language.to_ascii_lowercase() {
                name if name == "plpgsql" => "PL/pgSQL",
                name if name.starts_with("plpython") => "PL/Python",
                _ => continue,
            };
            let is_definer = option(options, "security").is_some_and(
                |(node, _)| matches!(&node.node, Some(NodeEnum::Boolean(flag)) if flag.boolval),
            );
            let mut flow = Flow::new(&name, language, is_definer);
            let opening = at + sql[at..].find(['$', '\'']).unwrap_or(0);
            let offset = first_line - 1 + sql[..opening].matches('\n').count();
            flow.blank.body_offset = offset;
            self.bind(parameters, &mut flow);

            let start = raw.stmt_location as usize;
            let end = if raw.stmt_len > 0 { start + raw.stmt_len as usize } else { sql.len() };
            let outcome = match language {
                "PL/pgSQL" => {
                    let definition =
                        plpgsql::definition(&sql[start..opening], &sql[opening..end], result, body);
                    plpgsql::audit(&definition, self, &mut flow)
                }
                _ => python::audit_body(body, &mut flow),
            };
            let problem =
                outcome.err().or(flow.was_too_deep.then(|| "it is nested too deep".into()));
            audit.skipped.extend(problem.map(|why| (offset + 1, format!("{name}: {why}"))));
            for mut finding in flow.findings {
                finding.line += offset;
                finding.path.iter_mut().for_each(|step| step.line += offset);
                audit.findings.push(finding);
            }
        }
    }

    fn bind(&self, parameters: &[Node], flow: &mut Flow) {
        use FunctionParameterMode::{FuncParamOut, FuncParamTable};
        let parameters = parameters.iter().filter_map(|node| match &node.node {
            Some(NodeEnum::FunctionParameter(parameter)) => Some(parameter),
            _ => None,
        });
        for (number, parameter) in (1..).zip(parameters) {
            let position = format!("${number}");
            let name = if parameter.name.is_empty() { &position } else { &parameter.name };
            let type_name =
                parameter.arg_type.as_ref().and_then(|kind| strings(&kind.names).next_back());
            let is_harmless = matches!(parameter.mode(), FuncParamOut | FuncParamTable)
                || type_name.is_some_and(|type_name| self.is_harmless(type_name));
            let value =
                if is_harmless { Text::harmless() } else { Text::input(Origin::Request, name, 1) };
            flow.variables.extend([(name.clone(), value.clone()), (position.clone(), value)]);
        }
    }
}
