//! The statements of a PL/pgSQL body. As in the server, the SQL in each is found by its tokens and left
//! to PostgreSQL's parser. The server's own PL/pgSQL compiler cannot be used, as it needs the catalogs.

use super::tokens::Tokens;
use crate::MAX_DEPTH;

type Parsed<T> = Result<T, String>;

/// Where rows come from.
#[derive(Clone)]
pub enum Rows<'a> {
    Expression(&'a str),
    Query(String),
    Execute(&'a str),
    Cursor(String),
    /// The steps of an integer loop.
    Numbers,
}

pub struct Declaration<'a> {
    pub line: usize,
    pub name: String,
    pub type_name: &'a str,
    pub value: Option<Rows<'a>>,
}

pub struct Statement<'a> {
    pub line: usize,
    pub action: Action<'a>,
}

pub type Body<'a> = Vec<Statement<'a>>;

pub enum Action<'a> {
    Block {
        declarations: Vec<Declaration<'a>>,
        body: Body<'a>,
        handlers: Vec<Body<'a>>,
    },
    /// IF and CASE. Each arm has its line and its condition.
    Choice {
        arms: Vec<(usize, String, Body<'a>)>,
        otherwise: Body<'a>,
    },
    /// The body begins with what stores the loop's row or tests its condition.
    Loop(Body<'a>),
    /// EXIT and CONTINUE.
    Jump,
    Store {
        rows: Rows<'a>,
        targets: Vec<String>,
    },
    StoreElement {
        value: &'a str,
        target: String,
    },
    Open {
        cursor: String,
        rows: Rows<'a>,
    },
    /// With no rows, the OUT parameters are returned.
    Return {
        rows: Option<Rows<'a>>,
        is_final: bool,
    },
    Raise,
    Nothing,
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    depth: usize,
}

pub fn parse(body: &str, first_line: usize) -> Parsed<Statement<'_>> {
    let mut parser = Parser { tokens: Tokens::new(body, first_line), depth: 0 };
    // Such as #variable_conflict use_column.
    while parser.tokens.eat("#") {
        parser.tokens.at += 2;
    }
    parser.label()?;
    let block = Statement { line: parser.tokens.line(), action: parser.block()? };
    parser.tokens.eat(";");
    if parser.tokens.is_done() { Ok(block) } else { parser.tokens.error() }
}

/// The body of a function in SQL, which returns the rows of its last statement.
pub fn parse_sql(body: &str, first_line: usize) -> Statement<'_> {
    let (mut tokens, mut body) = (Tokens::new(body, first_line), Body::new());
    while !tokens.is_done() {
        let (line, rows) = (tokens.line(), Rows::Query(tokens.until(";").into()));
        while tokens.eat(";") {}
        let action = match tokens.is_done() {
            true => Action::Return { rows: Some(rows), is_final: true },
            false => Action::Store { rows, targets: Vec::new() },
        };
        body.push(Statement { line, action });
    }
    let action = Action::Block { declarations: Vec::new(), body, handlers: Vec::new() };
    Statement { line: first_line, action }
}

/// IF `condition` THEN `action`.
fn when(line: usize, condition: String, action: Action<'_>) -> Action<'_> {
    let arms = vec![(line, condition, vec![Statement { line, action }])];
    Action::Choice { arms, otherwise: Vec::new() }
}

impl<'a> Parser<'a> {
    fn label(&mut self) -> Parsed<()> {
        if self.tokens.eat("<<") {
            self.tokens.name()?;
            self.tokens.expect(">>")?;
        }
        Ok(())
    }

    fn expression(&mut self, ends: &str) -> Parsed<&'a str> {
        let text = self.tokens.until(ends);
        if text.is_empty() { self.tokens.error() } else { Ok(text) }
    }

    fn targets(&mut self) -> Parsed<Vec<String>> {
        self.tokens.eat("strict");
        let mut targets = vec![self.tokens.name()?];
        while self.tokens.eat(",") {
            targets.push(self.tokens.name()?);
        }
        Ok(targets)
    }

    fn end_label(&mut self) -> Parsed<()> {
        if !self.tokens.is_done() && !self.tokens.is(";") {
            self.tokens.name()?;
        }
        Ok(())
    }

    fn block(&mut self) -> Parsed<Action<'a>> {
        let mut declarations = Vec::new();
        while self.tokens.eat("declare") {
            while !self.tokens.is("begin declare") {
                declarations.push(self.declaration()?);
            }
        }
        self.tokens.expect("begin")?;
        let (body, mut handlers) = (self.body()?, Vec::new());
        if self.tokens.eat("exception") {
            while self.tokens.eat("when") {
                self.expression("then")?;
                self.tokens.expect("then")?;
                handlers.push(self.body()?);
            }
        }
        self.tokens.expect("end")?;
        self.end_label()?;
        Ok(Action::Block { declarations, body, handlers })
    }

    fn declaration(&mut self) -> Parsed<Declaration<'a>> {
        let (line, name) = (self.tokens.line(), self.tokens.name()?);
        self.tokens.eat("constant");
        let is_cursor = self.tokens.is("no scroll cursor");
        let type_name = self.expression(if is_cursor { "for is" } else { ":= = default for" })?;
        let value = match self.tokens.eat(":= = default for is") {
            true if is_cursor => Some(Rows::Query(self.expression(";")?.into())),
            true => Some(Rows::Expression(self.expression(";")?)),
            false => None,
        };
        self.tokens.expect(";")?;
        Ok(Declaration { line, name, type_name, value })
    }

    fn body(&mut self) -> Parsed<Body<'a>> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err("it is nested too deep".into());
        }
        let mut body = Vec::new();
        while self.is_assignment() || !self.tokens.is("end exception when else elsif elseif") {
            self.label()?;
            body.push(Statement { line: self.tokens.line(), action: self.action()? });
            self.tokens.expect(";")?;
        }
        self.depth -= 1;
        Ok(body)
    }

    /// Most keywords can name a variable too.
    fn is_assignment(&self) -> bool {
        self.tokens.is_at(self.tokens.at + 1, ":= = . [")
    }

    fn action(&mut self) -> Parsed<Action<'a>> {
        if self.is_assignment() {
            return self.assignment();
        }
        let (start, line) = (self.tokens.at, self.tokens.line());
        let keyword = self.tokens.text(start..start + 1).to_ascii_lowercase();
        self.tokens.at += 1;
        let action = match keyword.as_str() {
            "declare" | "begin" => {
                self.tokens.at = start;
                return self.block();
            }
            "if" | "case" => return self.choice(keyword == "case"),
            "loop" | "while" | "for" | "foreach" => return self.repetition(&keyword, line),
            "exit" | "continue" => {
                self.tokens.until("when");
                match self.tokens.eat("when") {
                    true => when(line, self.expression(";")?.into(), Action::Jump),
                    false => Action::Jump,
                }
            }
            "assert" => when(line, format!("NOT ({})", self.expression(",")?), Action::Raise),
            "raise" if self.tokens.is("debug log info notice warning") => Action::Nothing,
            "raise" => Action::Raise,
            "return" => self.returning()?,
            "execute" => {
                let rows = Rows::Execute(self.expression("into using")?);
                self.tokens.until("into");
                let targets = if self.tokens.eat("into") { self.targets()? } else { Vec::new() };
                Action::Store { rows, targets }
            }
            "perform" => {
                let rows = Rows::Query(format!("SELECT {}", self.tokens.until(";")));
                Action::Store { rows, targets: Vec::new() }
            }
            "open" => {
                let cursor = self.tokens.name()?;
                self.tokens.until("for");
                match self.tokens.eat("for") {
                    true => Action::Open { cursor, rows: self.query(";")? },
                    false => Action::Nothing,
                }
            }
            "fetch" => {
                self.expression("into")?;
                self.tokens.at -= 1;
                let rows = Rows::Cursor(self.tokens.name()?);
                self.tokens.expect("into")?;
                Action::Store { rows, targets: self.targets()? }
            }
            "null" | "get" | "close" | "move" | "commit" | "rollback" => Action::Nothing,
            _ => {
                self.tokens.at = start;
                self.plain_sql()?
            }
        };
        self.tokens.until(";");
        Ok(action)
    }

    fn assignment(&mut self) -> Parsed<Action<'a>> {
        let target = self.tokens.name()?;
        let is_element = !self.tokens.until(":= =").is_empty();
        self.tokens.expect(":= =")?;
        let value = self.expression(";")?;
        Ok(match is_element {
            true => Action::StoreElement { value, target },
            false => Action::Store { rows: Rows::Expression(value), targets: vec![target] },
        })
    }

    /// A statement of the server's own, less its INTO clause.
    fn plain_sql(&mut self) -> Parsed<Action<'a>> {
        let (start, is_import) = (self.tokens.at, self.tokens.is("import"));
        self.expression("into")?;
        while self.tokens.is("into")
            && (is_import || self.tokens.is_at(self.tokens.at - 1, "insert merge"))
        {
            self.tokens.at += 1;
            self.tokens.until("into");
        }
        let before = self.tokens.text(start..self.tokens.at);
        let targets = if self.tokens.eat("into") { self.targets()? } else { Vec::new() };
        let rows = Rows::Query(format!("{before} {}", self.tokens.until(";")));
        Ok(Action::Store { rows, targets })
    }

    fn query(&mut self, end: &str) -> Parsed<Rows<'a>> {
        if !self.tokens.eat("execute") {
            return Ok(Rows::Query(self.expression(end)?.into()));
        }
        let rows = Rows::Execute(self.expression(&format!("using {end}"))?);
        self.tokens.until(end);
        Ok(rows)
    }

    fn returning(&mut self) -> Parsed<Action<'a>> {
        // A variable can be called query, and then nothing follows it.
        if self.tokens.is("query") && !self.tokens.is_at(self.tokens.at + 1, "; ||") {
            self.tokens.at += 1;
            return Ok(Action::Return { rows: Some(self.query(";")?), is_final: false });
        }
        let is_final = !self.tokens.eat("next");
        let value = Some(self.tokens.until(";")).filter(|value| !value.is_empty());
        Ok(Action::Return { rows: value.map(Rows::Expression), is_final })
    }

    fn choice(&mut self, is_case: bool) -> Parsed<Action<'a>> {
        let subject = if is_case { self.tokens.until("when") } else { "" };
        let mut arms = Vec::new();
        while (!is_case && arms.is_empty())
            || self.tokens.eat(if is_case { "when" } else { "elsif elseif" })
        {
            let (line, test) = (self.tokens.line(), self.expression("then")?);
            self.tokens.expect("then")?;
            let condition =
                if subject.is_empty() { test.into() } else { format!("({subject}) IN ({test})") };
            arms.push((line, condition, self.body()?));
        }
        let otherwise = match self.tokens.eat("else") {
            true => self.body()?,
            false if is_case => vec![Statement { line: self.tokens.line(), action: Action::Raise }],
            false => Vec::new(),
        };
        self.tokens.expect("end")?;
        self.tokens.expect(if is_case { "case" } else { "if" })?;
        Ok(Action::Choice { arms, otherwise })
    }

    fn repetition(&mut self, keyword: &str, line: usize) -> Parsed<Action<'a>> {
        let action = match keyword {
            "loop" => Action::Nothing,
            "while" => when(line, format!("NOT ({})", self.expression("loop")?), Action::Jump),
            _ => {
                let targets = self.targets()?;
                self.tokens.until("in");
                self.tokens.expect("in")?;
                let rows = match keyword == "foreach" && self.tokens.eat("array") {
                    true => Rows::Expression(self.expression("loop")?),
                    false => self.loop_rows()?,
                };
                Action::Store { rows, targets }
            }
        };
        if keyword != "loop" {
            self.tokens.expect("loop")?;
        }
        let mut body = self.body()?;
        body.insert(0, Statement { line, action });
        self.tokens.expect("end")?;
        self.tokens.expect("loop")?;
        self.end_label()?;
        Ok(Action::Loop(body))
    }

    fn loop_rows(&mut self) -> Parsed<Rows<'a>> {
        let start = self.tokens.at;
        let is_query = self.tokens.is("execute select values (");
        self.tokens.until(".. loop");
        let is_range = self.tokens.is("..");
        self.tokens.at = start;
        let rows = match () {
            _ if is_range => Rows::Numbers,
            _ if is_query || !self.tokens.is_at(start + 1, "( loop") => self.query("loop")?,
            _ => Rows::Cursor(self.tokens.name()?),
        };
        self.tokens.until("loop");
        Ok(rows)
    }
}
