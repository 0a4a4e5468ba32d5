//! The lexical rules of PostgreSQL's `scan.l`, over bytes.
//!
//! Text that the server accepts is split at the same places. Text that it refuses is still
//! split somehow, in linear time.

use memchr::{memchr, memchr2, memmem};

/// What the server's lexer depends on besides the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    /// The server's major version.
    pub major: u8,
    /// The `standard_conforming_strings` setting.
    pub standard_strings: bool,
}

impl Dialect {
    /// Whether a vertical tab is white space, and `\v` its escape.
    pub(crate) fn knows_vertical_tab(self) -> bool {
        self.major >= 17
    }

    /// A saved or logged statement may have been parsed under the other `standard_conforming_strings`.
    /// The server did parse it, so the setting under which it ends inside a string is the wrong one.
    pub fn fitting(self, text: &[u8]) -> Self {
        let is_wrong = memmem::find(text, b"\\'").is_some()
            && Lexer::new(text, self).last().is_some_and(|last| last.unclosed);
        Self { standard_strings: self.standard_strings ^ is_wrong, ..self }
    }
}

impl Default for Dialect {
    fn default() -> Self {
        Self { major: 15, standard_strings: true }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quoting {
    Plain,
    /// Backslash escapes apply.
    Escaped,
    /// `U&'..'`
    Unicode,
    /// `B'..'` and `X'..'`
    Bits,
    Dollar,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LexemeKind {
    /// An identifier or keyword.
    Name,
    QuotedName,
    /// `U&".."`
    UnicodeName,
    String(Quoting),
    Number,
    Parameter,
    Operator,
    /// `::`, `:=`, `..` or any other single byte.
    Punctuation,
    LineComment,
    BlockComment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lexeme {
    pub kind: LexemeKind,
    pub start: usize,
    pub end: usize,
    /// The text ended inside this string, name or comment.
    pub unclosed: bool,
    /// A string continued on a later line with a `--` comment between its parts.
    pub hides_comment: bool,
}

#[derive(Clone)]
pub struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
    dialect: Dialect,
    /// Signs before this offset were split off an operator; rescanning each would be quadratic.
    lone_signs_end: usize,
}

const NAME_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = starts_name(byte as u8) || matches!(byte as u8, b'0'..=b'9' | b'$');
        byte += 1;
    }
    table
};

pub(crate) const fn starts_name(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || byte >= 0x80
}

pub(crate) fn continues_name(byte: u8) -> bool {
    NAME_BYTES[usize::from(byte)]
}

fn is_operator(byte: u8) -> bool {
    matches!(byte, b'+' | b'-' | b'*' | b'/' | b'<' | b'>' | b'=') || is_exotic_operator(byte)
}

/// An operator that holds one of these may end in a sign.
fn is_exotic_operator(byte: u8) -> bool {
    matches!(byte, b'~' | b'!' | b'@' | b'#' | b'^' | b'&' | b'|' | b'`' | b'?' | b'%')
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], dialect: Dialect) -> Self {
        Self::starting_at(text, 0, dialect)
    }

    /// `at` must lie between two lexemes.
    pub(crate) fn starting_at(text: &'a [u8], at: usize, dialect: Dialect) -> Self {
        Self { text, at, dialect, lone_signs_end: 0 }
    }

    /// The next lexeme, if it is this comma or bracket.
    #[inline]
    pub(crate) fn take_mark(&mut self, mark: u8) -> Option<Lexeme> {
        let start = self.run_end(self.at, |byte| self.is_space(byte));
        self.at = start + usize::from(self.byte(start) == mark);
        (self.at > start).then(|| self.closing(LexemeKind::Punctuation, start, Some(self.at)))
    }

    /// Zero past the end, which no rule matches.
    fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    fn run_end(&self, mut at: usize, wanted: impl Fn(u8) -> bool) -> usize {
        while at < self.text.len() && wanted(self.text[at]) {
            at += 1;
        }
        at
    }

    fn is_space(&self, byte: u8) -> bool {
        byte.is_ascii_whitespace() || (byte == 0x0b && self.dialect.knows_vertical_tab())
    }

    fn line_end(&self, at: usize) -> usize {
        memchr2(b'\n', b'\r', &self.text[at..]).map_or(self.text.len(), |found| at + found)
    }

    fn block_comment_end(&self, start: usize) -> Option<usize> {
        let mut at = start + 2;
        let mut depth = 1_usize;
        while depth > 0 {
            at += memchr2(b'*', b'/', &self.text[at..])?;
            match (self.text[at], self.byte(at + 1)) {
                (b'/', b'*') => (depth, at) = (depth + 1, at + 2),
                (b'*', b'/') => (depth, at) = (depth - 1, at + 2),
                _ => at += 1,
            }
        }
        Some(at)
    }

    fn quoted_name_end(&self, mut at: usize) -> Option<usize> {
        loop {
            at += memchr(b'"', &self.text[at..])? + 1;
            if self.byte(at) != b'"' {
                return Some(at);
            }
            at += 1;
        }
    }

    /// The end of one part of a string whose content begins at `at`.
    pub(crate) fn string_part_end(&self, mut at: usize, quoting: Quoting) -> Option<usize> {
        loop {
            let rest = self.text.get(at..)?;
            at += match quoting {
                Quoting::Escaped => memchr2(b'\'', b'\\', rest),
                _ => memchr(b'\'', rest),
            }?;
            let doubled = self.byte(at + 1) == b'\'' && quoting != Quoting::Bits;
            if self.text[at] == b'\'' && !doubled {
                return Some(at + 1);
            }
            at += 2;
        }
    }

    /// Where the content of a string's next part begins, and whether a comment came first.
    pub(crate) fn continuation(&self, mut at: usize) -> Option<(usize, bool)> {
        let (mut new_line, mut comment) = (false, false);
        loop {
            match self.byte(at) {
                b'\'' if new_line => return Some((at + 1, comment)),
                b'\n' | b'\r' => (new_line, at) = (true, at + 1),
                b'-' if self.byte(at + 1) == b'-' => (comment, at) = (true, self.line_end(at)),
                byte if self.is_space(byte) => at += 1,
                _ => return None,
            }
        }
    }

    fn string(&self, start: usize, mut content: usize, quoting: Quoting) -> Lexeme {
        let mut hides_comment = false;
        loop {
            let end = self.string_part_end(content, quoting);
            let Some((next, comment)) = end.and_then(|end| self.continuation(end)) else {
                return Lexeme {
                    hides_comment,
                    ..self.closing(LexemeKind::String(quoting), start, end)
                };
            };
            content = next;
            hides_comment |= comment;
        }
    }

    fn dollar(&self, start: usize) -> Lexeme {
        if self.byte(start + 1).is_ascii_digit() {
            let end = self.run_end(start + 1, |byte| byte.is_ascii_digit());
            return self.closing(LexemeKind::Parameter, start, Some(end));
        }
        let tag_end = self.run_end(start + 1, |byte| byte != b'$' && continues_name(byte));
        if self.byte(tag_end) != b'$' {
            return self.closing(LexemeKind::Punctuation, start, Some(start + 1));
        }
        let (tag, content) = (&self.text[start..=tag_end], tag_end + 1);
        let end = memmem::find(&self.text[content..], tag).map(|at| content + at + tag.len());
        self.closing(LexemeKind::String(Quoting::Dollar), start, end)
    }

    fn digits_end(&self, mut at: usize, is_digit: impl Fn(&u8) -> bool) -> usize {
        loop {
            at = self.run_end(at, |byte| is_digit(&byte));
            if self.byte(at) != b'_' || self.dialect.major < 16 || !is_digit(&self.byte(at + 1)) {
                return at;
            }
            at += 1;
        }
    }

    /// Never depends on the value or length of a run of digits, which the cache key drops.
    fn number_end(&self, start: usize) -> usize {
        let mut at = self.digits_end(start, u8::is_ascii_digit);
        if self.dialect.major >= 16 && matches!(self.byte(at) | 0x20, b'x' | b'o' | b'b') {
            return self.digits_end(at + 1, u8::is_ascii_hexdigit);
        }
        if self.byte(at) == b'.' && self.byte(at + 1) != b'.' {
            at = self.digits_end(at + 1, u8::is_ascii_digit);
        }
        if self.byte(at) | 0x20 == b'e' {
            let digits = at + 1 + usize::from(matches!(self.byte(at + 1), b'+' | b'-'));
            if self.byte(digits).is_ascii_digit() {
                return self.digits_end(digits, u8::is_ascii_digit);
            }
        }
        at
    }

    fn operator_end(&mut self, start: usize) -> usize {
        let mut end = start + 1;
        if start < self.lone_signs_end {
            return end;
        }
        while is_operator(self.byte(end))
            && !matches!((self.byte(end), self.byte(end + 1)), (b'-', b'-') | (b'/', b'*'))
        {
            end += 1;
        }
        if !self.text[start..end].iter().copied().any(is_exotic_operator) {
            self.lone_signs_end = end;
            while end > start + 1 && matches!(self.text[end - 1], b'+' | b'-') {
                end -= 1;
            }
        }
        end
    }

    fn closing(&self, kind: LexemeKind, start: usize, end: Option<usize>) -> Lexeme {
        let unclosed = end.is_none();
        Lexeme { kind, start, end: end.unwrap_or(self.text.len()), unclosed, hides_comment: false }
    }

    #[inline(always)]
    fn lexeme(&mut self, start: usize) -> Lexeme {
        let (kind, end) = match (self.text[start], self.byte(start + 1)) {
            (b'\'', _) if self.dialect.standard_strings => {
                return self.string(start, start + 1, Quoting::Plain);
            }
            (b'\'', _) => return self.string(start, start + 1, Quoting::Escaped),
            (b'e' | b'E', b'\'') => return self.string(start, start + 2, Quoting::Escaped),
            (b'b' | b'B' | b'x' | b'X', b'\'') => {
                return self.string(start, start + 2, Quoting::Bits);
            }
            (b'u' | b'U', b'&') if self.byte(start + 2) == b'\'' => {
                return self.string(start, start + 3, Quoting::Unicode);
            }
            (b'u' | b'U', b'&') if self.byte(start + 2) == b'"' => {
                (LexemeKind::UnicodeName, self.quoted_name_end(start + 3))
            }
            (b'$', _) => return self.dollar(start),
            (b'"', _) => (LexemeKind::QuotedName, self.quoted_name_end(start + 1)),
            (b'-', b'-') => (LexemeKind::LineComment, Some(self.line_end(start))),
            (b'/', b'*') => (LexemeKind::BlockComment, self.block_comment_end(start)),
            (b'0'..=b'9', _) | (b'.', b'0'..=b'9') => {
                (LexemeKind::Number, Some(self.number_end(start)))
            }
            (b':', b':' | b'=') | (b'.', b'.') => (LexemeKind::Punctuation, Some(start + 2)),
            (byte, _) if starts_name(byte) => {
                (LexemeKind::Name, Some(self.run_end(start, continues_name)))
            }
            (byte, _) if is_operator(byte) => {
                (LexemeKind::Operator, Some(self.operator_end(start)))
            }
            _ => (LexemeKind::Punctuation, Some(start + 1)),
        };
        self.closing(kind, start, end)
    }
}

impl Iterator for Lexer<'_> {
    type Item = Lexeme;

    #[inline]
    fn next(&mut self) -> Option<Lexeme> {
        self.at = self.run_end(self.at, |byte| self.is_space(byte));
        if self.at == self.text.len() {
            return None;
        }
        let lexeme = self.lexeme(self.at);
        self.at = lexeme.end;
        Some(lexeme)
    }
}
