//! Cache keys: secret-keyed hashes that determine the model's whole input.
//!
//! [`Keyer::text`] is all the work that a known statement costs. It hashes the text's skeleton:
//! the text with each string, comment, number and list of numbers replaced by a mark. Vector compares find
//! where those may begin, and the lexer says where they end. Where the two could disagree, the
//! rest of the text is hashed as it stands, which can only cost a cache miss.

use polymur_hash::PolymurHash;
use wide::u8x16;

use crate::comment::classify_block;
use crate::lexer::{Dialect, LexemeKind, Lexer, continues_name};
use crate::token::Features;

const BLOCK: usize = 64;
/// The skeleton is hashed in chunks of this size, each starting with the hash so far.
const CHUNK: usize = 384;
/// Starts a mark. Statement text holds no zero byte; other text that does is hashed as it stands.
const MARK: u8 = 0;
const VERBATIM: u8 = 0xff;
const LIST: u8 = 0xfe;

/// A polynomial hash: without the secret, no choice of two inputs makes a collision likely.
pub struct Keyer(PolymurHash);

impl Keyer {
    pub fn new(secret: u128) -> Self {
        Self(PolymurHash::new(secret))
    }

    /// Texts with equal keys have equal windows and fingerprints, unless normalising them reports
    /// `read_data`.
    pub fn text(&self, text: &[u8], dialect: Dialect) -> u64 {
        let mut skeleton = Skeleton { hash: &self.0, bytes: [0; CHUNK + 2 * BLOCK], length: 0 };
        skeleton.push(&[b't', dialect.major, u8::from(dialect.standard_strings)]);
        // Blocks near the end are read from a padded copy.
        let tail_start = text.len().saturating_sub(2 * BLOCK);
        let mut tail = [0; 4 * BLOCK];
        tail[..text.len() - tail_start].copy_from_slice(&text[tail_start..]);
        let (mut at, mut carry) = (0, Carry::default());
        while at < text.len() {
            let bytes = text[at..].first_chunk().unwrap_or_else(|| {
                tail[at - tail_start..].first_chunk().expect("the tail is padded by two blocks")
            });
            let block = Block::classify(bytes, &mut carry);
            let length = (block.stops.trailing_zeros() as usize).min(text.len() - at);
            skeleton.push_code(bytes, length, &block);
            at += length;
            if length < BLOCK && at < text.len() {
                at = skeleton.push_opaque(text, at, dialect);
                carry = Carry::default();
            }
        }
        self.0.hash(&skeleton.bytes[..skeleton.length])
    }

    /// The key of one window, whose core is `core`.
    pub fn window(&self, features: &[Features], core: &std::ops::Range<usize>) -> u64 {
        let parts = [0, self.bytes(features.as_flattened()), core.start as u64, core.end as u64];
        self.bytes(parts.map(u64::to_le_bytes).as_flattened())
    }

    pub fn bytes(&self, bytes: &[u8]) -> u64 {
        self.0.hash(bytes)
    }
}

/// What the last byte of the previous block was part of, as 0 or 1.
#[derive(Default)]
struct Carry {
    name: u64,
    digits: u64,
    quoted_name: u64,
}

/// One bit for each byte of a block.
struct Block {
    /// A string, a comment or a list of numbers may begin here.
    stops: u64,
    /// Digits that are part of no name.
    digits: u64,
    /// The first of each run of them.
    first_digits: u64,
}

#[inline(always)]
fn load(bytes: &[u8], at: usize) -> u8x16 {
    u8x16::from_array(*bytes[at..].first_chunk().expect("callers leave room for a vector"))
}

#[inline(always)]
fn is(bytes: u8x16, wanted: u8) -> u8x16 {
    bytes.simd_eq(u8x16::splat(wanted))
}

#[inline(always)]
fn within(bytes: u8x16, low: u8, high: u8) -> u8x16 {
    let above = bytes - u8x16::splat(low);
    above.min(u8x16::splat(high - low)).simd_eq(above)
}

/// Reads `12, 3, 45` from `start`, where a digit stands. Returns the end of the last number, and how
/// many commas came before it.
fn number_list(text: &[u8], start: usize) -> (usize, u32) {
    let (mut at, mut commas) = (start, 0);
    loop {
        // Loading from a fresh copy stalls the CPU, so only the end of the text is copied.
        let bytes: &[u8; 18] = match text[at..].first_chunk() {
            Some(bytes) => bytes,
            None => &std::array::from_fn(|lane| text.get(at + lane).copied().unwrap_or(0)),
        };
        let [this, next, third] = [0, 1, 2].map(|offset| load(bytes, offset));
        let digit = |bytes| within(bytes, b'0', b'9');
        let comma = is(this, b',') & (digit(next) | (is(next, b' ') & digit(third)));
        // A space is reached only through such a comma, or straight after a number.
        let ends = digit(this) & is(next, b' ');
        let wanted =
            (digit(this) | comma | is(this, b' ')).to_bitmask() & !(ends.to_bitmask() << 1);
        let commas_before = |lane: u32| (comma.to_bitmask() & !(u32::MAX << lane)).count_ones();
        if wanted != 0xffff {
            let length = wanted.trailing_ones();
            return (at + length as usize, commas + commas_before(length));
        }
        // A fixed step lets the next load start before this one is judged.
        commas += commas_before(15);
        at += 15;
    }
}

impl Block {
    #[inline(always)]
    fn classify(bytes: &[u8; 2 * BLOCK], carry: &mut Carry) -> Self {
        let [mut stops, mut digits, mut name, mut double_quotes] = [0_u64; 4];
        for offset in (0..BLOCK).step_by(16) {
            let (this, next) = (load(bytes, offset), load(bytes, offset + 1));
            let bits = |mask: u8x16| u64::from(mask.to_bitmask()) << offset;
            let digit = within(this, b'0', b'9');
            let letter = within(this | u8x16::splat(0x20), b'a', b'z');
            digits |= bits(digit);
            // A byte above ASCII has its top bit set, which is all that `bits` reads.
            name |= bits(digit | letter | is(this, b'_') | is(this, b'$') | this);
            double_quotes |= bits(is(this, b'"'));
            stops |= bits(
                is(this, b'\'')
                    | is(this, MARK)
                    | (is(this, b'$') & !within(next, b'0', b'9'))
                    | (is(this, b'(') & within(next, b'0', b'9'))
                    | (is(this, b'-') & is(next, b'-'))
                    | (is(this, b'/') & is(next, b'*')),
            );
        }
        let mut quoted = double_quotes ^ carry.quoted_name;
        for shift in [1, 2, 4, 8, 16, 32] {
            quoted ^= quoted << shift;
        }
        let digits = digits & !quoted;
        let first_digits = digits & !(name << 1 | carry.name);
        // Adding a bit at the start of a run clears the run.
        let digits = digits & !digits.wrapping_add(first_digits | (carry.digits & digits));
        *carry = Carry { name: name >> 63, digits: digits >> 63, quoted_name: quoted >> 63 };
        Self { stops: stops & !quoted, digits, first_digits }
    }
}

struct Skeleton<'a> {
    hash: &'a PolymurHash,
    bytes: [u8; CHUNK + 2 * BLOCK],
    length: usize,
}

impl Skeleton<'_> {
    fn push(&mut self, bytes: &[u8]) {
        self.bytes[self.length..self.length + bytes.len()].copy_from_slice(bytes);
        self.length += bytes.len();
        self.make_room();
    }

    #[inline(always)]
    fn make_room(&mut self) {
        if self.length >= CHUNK {
            let so_far = self.hash.hash(&self.bytes[..CHUNK]);
            self.bytes[0] = b'+';
            self.bytes[1..9].copy_from_slice(&so_far.to_le_bytes());
            self.bytes.copy_within(CHUNK..self.length, 9);
            self.length = self.length - CHUNK + 9;
        }
    }

    /// Adds the first `length` bytes of a block, with `0` for each run of digits.
    #[inline(always)]
    fn push_code(&mut self, bytes: &[u8; 2 * BLOCK], length: usize, block: &Block) {
        let wanted = u64::MAX.checked_shr((BLOCK - length) as u32).unwrap_or(0);
        let digits = block.digits & wanted;
        // Each run of code ends where a number or the block does. A number gives one more byte.
        let kept = (!digits | block.first_digits) & wanted;
        let mut ends = (block.first_digits & wanted) | (kept & !(wanted >> 1));
        let mut starts = kept & (!(kept << 1) | block.first_digits << 1);
        let mut written = self.length;
        while starts != 0 {
            let (start, last) = (starts.trailing_zeros() as usize, ends.trailing_zeros() as usize);
            let room = &mut self.bytes[written..][..BLOCK];
            // Copying a fixed size beats copying the exact one; the surplus is overwritten.
            if last - start < 16 {
                room[..16].copy_from_slice(&bytes[start..][..16]);
            } else {
                room.copy_from_slice(&bytes[start..][..BLOCK]);
            }
            if digits >> last & 1 != 0 {
                room[(last - start) % BLOCK] = b'0';
            }
            written += last - start + 1;
            starts &= starts - 1;
            ends &= ends - 1;
        }
        self.length = written;
        self.make_room();
    }

    /// Adds a mark for the string, comment or list at `at`, and returns its end.
    fn push_opaque(&mut self, text: &[u8], at: usize, dialect: Dialect) -> usize {
        if text[at] == b'(' {
            let (end, commas) = number_list(text, at + 1);
            let [a, b, c, d] = commas.to_le_bytes();
            self.push(&[MARK, LIST, a, b, c, d]);
            // The last digit is read again, since a fraction or an exponent may follow it.
            return end - 1;
        }
        let lexeme = lexeme_start(text, at)
            .and_then(|start| Lexer::starting_at(text, start, dialect).next());
        let (class, lexeme) = match lexeme.map(|lexeme| (lexeme.kind, lexeme)) {
            Some((LexemeKind::String(quoting), lexeme)) => (quoting as u8, lexeme),
            Some((LexemeKind::LineComment, lexeme)) => (8, lexeme),
            Some((LexemeKind::BlockComment, lexeme)) => {
                (16 + classify_block(text, lexeme) as u8, lexeme)
            }
            _ => {
                self.push(&[MARK, VERBATIM]);
                text[at..].chunks(BLOCK).for_each(|chunk| self.push(chunk));
                return text.len();
            }
        };
        self.push(&[
            MARK,
            class | u8::from(lexeme.unclosed) << 5 | u8::from(lexeme.hides_comment) << 6,
        ]);
        lexeme.end
    }
}

/// Where the lexeme that holds the stop at `at` begins, if the bytes just before make that plain.
fn lexeme_start(text: &[u8], at: usize) -> Option<usize> {
    let starts_token = |at: usize| at == 0 || !continues_name(text[at - 1]);
    let start = match (&text[..at], text[at]) {
        (_, b'-' | b'/') => return Some(at),
        ([.., b'u' | b'U', b'&'], b'\'') => at - 2,
        ([.., b'e' | b'E' | b'b' | b'B' | b'x' | b'X'], b'\'') => at - 1,
        (_, b'\'') => return Some(at),
        _ => at,
    };
    // After a dot, a letter may belong to a number.
    (starts_token(start) && !text[..start].ends_with(b".")).then_some(start)
}
