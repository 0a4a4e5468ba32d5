//! A cursor over the tokens of a text, for finding where its statements begin and end.

use std::ops::Range;

use sqlguard_shape::Dialect;
use sqlguard_shape::lexer::{LexemeKind, Lexer};

struct Token {
    kind: LexemeKind,
    span: Range<usize>,
    line: usize,
}

pub struct Tokens<'a> {
    text: &'a str,
    list: Vec<Token>,
    /// The number of the next token.
    pub at: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str, first_line: usize) -> Self {
        let bytes = text.as_bytes();
        let dialect = Dialect { major: 18, standard_strings: true };
        let (mut line, mut counted) = (first_line, 0);
        let list = Lexer::new(bytes, dialect)
            .filter(|lexeme| {
                !matches!(lexeme.kind, LexemeKind::LineComment | LexemeKind::BlockComment)
            })
            .map(|lexeme| {
                line += memchr::memchr_iter(b'\n', &bytes[counted..lexeme.start]).count();
                counted = lexeme.start;
                Token { kind: lexeme.kind, span: lexeme.start..lexeme.end, line }
            });
        Self { text, list: list.collect(), at: 0 }
    }

    pub fn is_done(&self) -> bool {
        self.at >= self.list.len()
    }

    pub fn line(&self) -> usize {
        self.list.get(self.at).or(self.list.last()).map_or(1, |token| token.line)
    }

    /// The text of the tokens with these numbers.
    pub fn text(&self, numbers: Range<usize>) -> &'a str {
        match self.list.get(numbers) {
            Some(tokens @ [first, ..]) => self
                .text
                .get(first.span.start..tokens[tokens.len() - 1].span.end)
                .unwrap_or_default(),
            _ => "",
        }
    }

    /// Whether the token with this number is one of these words or marks, which spaces part.
    pub fn is_at(&self, number: usize, words: &str) -> bool {
        let text = self.text(number..number.saturating_add(1));
        let is_field = || number > 0 && self.text(number - 1..number) == ".";
        words.split(' ').any(|word| word.eq_ignore_ascii_case(text)) && !is_field()
    }

    pub fn is(&self, words: &str) -> bool {
        self.is_at(self.at, words)
    }

    pub fn eat(&mut self, words: &str) -> bool {
        let is_there = self.is(words);
        self.at += usize::from(is_there);
        is_there
    }

    pub fn error<T>(&self) -> Result<T, String> {
        let near: String = self.text(self.at..self.at + 1).chars().take(40).collect();
        Err(match self.is_done() {
            true => "syntax error at the end of its body".into(),
            false => format!("syntax error on line {} near \"{near}\"", self.line()),
        })
    }

    pub fn expect(&mut self, words: &str) -> Result<(), String> {
        if self.eat(words) { Ok(()) } else { self.error() }
    }

    /// A name as the server folds it, with any fields after it.
    pub fn name(&mut self) -> Result<String, String> {
        let mut name = String::new();
        loop {
            let text = self.text(self.at..self.at + 1);
            match self.list.get(self.at).map(|token| token.kind) {
                Some(LexemeKind::Name | LexemeKind::Parameter) => {
                    name += &text.to_ascii_lowercase()
                }
                Some(LexemeKind::QuotedName) => {
                    name += &text.trim_matches('"').replace("\"\"", "\"")
                }
                _ => return self.error(),
            }
            self.at += 1;
            if !self.eat(".") {
                return Ok(name);
            }
            name.push('.');
        }
    }

    /// Goes to the next of these words that is outside brackets, or else to the statement's end, and
    /// gives the text on the way.
    pub fn until(&mut self, words: &str) -> &'a str {
        let (start, mut depth) = (self.at, 0_usize);
        while !self.is_done() && (depth > 0 || !(self.is(";") || self.is(words))) {
            match self.text(self.at..self.at + 1) {
                "(" | "[" => depth += 1,
                ")" | "]" => depth = depth.saturating_sub(1),
                _ => {}
            }
            self.at += 1;
        }
        self.text(start..self.at)
    }
}
