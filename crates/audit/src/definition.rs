//! Finds the functions, procedures, DO blocks and types in SQL text.

use pg_query::NodeEnum;
use pg_query::protobuf::{FunctionParameter, Node, TypeName};

use crate::pattern;
use crate::plpgsql::tokens::Tokens;

/// Functions that functions create are followed to this depth.
const MAX_NESTING: usize = 8;

pub struct Definition {
    /// With its schema, if that is written.
    pub name: Vec<String>,
    pub language: String,
    pub is_security_definer: bool,
    pub parameters: Vec<FunctionParameter>,
    pub result: Option<TypeName>,
    pub body: String,
    /// Where the body begins.
    pub line: usize,
}

pub enum Found {
    Routine(Box<Definition>),
    /// An enum is made of no other type.
    Type {
        name: String,
        made_of: Vec<TypeName>,
    },
    Unreadable {
        line: usize,
        why: String,
    },
}

pub fn may_run_sql(text: &str) -> bool {
    pattern!(r"(?i-u)execute|dblink|query_to_xml|plpy|spi_(exec|prepare|query)").is_match(text)
}

pub fn strings(nodes: &[Node]) -> impl DoubleEndedIterator<Item = &str> {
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

/// `first_line` is the line on which `sql` begins.
pub fn find(sql: &[u8], first_line: usize, visit: &mut dyn FnMut(Found)) {
    // CREATE EXTENSION and Flyway fill these in before the parser sees them.
    let placeholder = pattern!(r"@ext(schema|owner)(:[\w-]+)?@|\$\{[\w.:]+\}");
    find_in(
        &placeholder.replace_all(&String::from_utf8_lossy(sql), "public"),
        first_line,
        0,
        visit,
    );
}

fn find_in(sql: &str, first_line: usize, nesting: usize, visit: &mut dyn FnMut(Found)) {
    if !pattern!(r"(?i-u)\b(function|procedure|do|type|domain|language)\b").is_match(sql) {
        return;
    }
    let mut tokens = Tokens::new(sql, first_line);
    while !tokens.is_done() {
        let (at, line) = (tokens.at, tokens.line());
        let object = at + if tokens.is_at(at + 1, "or") { 3 } else { 1 };
        let is_wanted = (tokens.is("create")
            && tokens.is_at(object, "function procedure type domain"))
            || (tokens.is("do") && (at == 0 || tokens.is_at(at - 1, "; begin then else loop")));
        if !is_wanted {
            // Such as a definition whose first words a template fills in.
            let is_stray = tokens.is("language")
                && tokens.is_at(at + 1, "plpgsql 'plpgsql' plpython3u")
                && !tokens.is_at(at.wrapping_sub(1), "create replace procedural drop alter on");
            if is_stray && may_run_sql(sql) {
                visit(Found::Unreadable { line, why: "the routine's start was not found".into() });
            }
            tokens.at += 1;
            continue;
        }
        // One of psql's commands can send a statement too.
        let text = tokens.until("\\ atomic");
        let is_atomic = tokens.is("atomic");
        match parse(text, line) {
            Ok(Some(Found::Routine(routine))) => {
                let (body, line) = (routine.body.clone(), routine.line);
                let is_plpgsql = routine.language == "plpgsql";
                visit(Found::Routine(routine));
                match (is_plpgsql, nesting < MAX_NESTING) {
                    (true, true) => find_in(&body, line, nesting + 1, visit),
                    (true, false) => {
                        visit(Found::Unreadable { line, why: "it is nested too deep".into() })
                    }
                    _ => {}
                }
            }
            Ok(Some(other)) => visit(other),
            Ok(None) | Err(_) if !may_run_sql(if is_atomic { sql } else { text }) => {}
            Err(why) if !is_atomic => visit(Found::Unreadable { line, why }),
            _ if pattern!("(?i)dblink|query_to_xml").is_match(sql) => {
                visit(Found::Unreadable { line, why: "its body is not given as a string".into() });
            }
            _ => {}
        }
    }
}

fn found_type(name: Option<&str>, made_of: impl IntoIterator<Item = TypeName>) -> Option<Found> {
    Some(Found::Type { name: name?.into(), made_of: made_of.into_iter().collect() })
}

fn parse(sql: &str, first_line: usize) -> Result<Option<Found>, String> {
    let parsed = pg_query::parse(sql, 0).map_err(|error| error.to_string())?.protobuf;
    let statement = parsed.stmts.into_iter().next().and_then(|raw| raw.stmt?.node);
    let (name, options, parameters, result) = match statement {
        Some(NodeEnum::CreateFunctionStmt(create)) => {
            let name = strings(&create.funcname).map(String::from).collect();
            (name, create.options, create.parameters, create.return_type)
        }
        Some(NodeEnum::DoStmt(block)) => (vec!["DO".into()], block.args, Vec::new(), None),
        Some(NodeEnum::CreateEnumStmt(create)) => {
            return Ok(found_type(strings(&create.type_name).next_back(), []));
        }
        Some(NodeEnum::CreateDomainStmt(create)) => {
            return Ok(found_type(strings(&create.domainname).next_back(), create.type_name));
        }
        Some(NodeEnum::CompositeTypeStmt(create)) => {
            let fields = create.coldeflist.into_iter().filter_map(|field| match field.node {
                Some(NodeEnum::ColumnDef(field)) => field.type_name,
                _ => None,
            });
            return Ok(found_type(
                create.typevar.as_ref().map(|name| name.relname.as_str()),
                fields,
            ));
        }
        _ => return Ok(None),
    };
    let Some((body, at)) = option(&options, "as").and_then(|(node, at)| Some((text_of(node)?, at)))
    else {
        return Ok(None);
    };
    let opening = at + sql.get(at..).and_then(|rest| rest.find(['$', '\''])).unwrap_or(0);
    let language = option(&options, "language").and_then(|(node, _)| text_of(node));
    let parameters = parameters.into_iter().filter_map(|node| match node.node {
        Some(NodeEnum::FunctionParameter(parameter)) => Some(*parameter),
        _ => None,
    });
    Ok(Some(Found::Routine(Box::new(Definition {
        name,
        language: language.unwrap_or("plpgsql").to_ascii_lowercase(),
        is_security_definer: option(&options, "security").is_some_and(
            |(node, _)| matches!(&node.node, Some(NodeEnum::Boolean(flag)) if flag.boolval),
        ),
        parameters: parameters.collect(),
        result,
        body: body.into(),
        line: first_line + sql.bytes().take(opening).filter(|&byte| byte == b'\n').count(),
    }))))
}
