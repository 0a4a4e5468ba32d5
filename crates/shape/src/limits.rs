//! What bounds the normaliser's memory. `docs/reference.md` states these limits.

/// The server's own parser gives up at this depth.
pub(crate) const MAX_BRACKET_DEPTH: usize = 10_000;
pub(crate) const MAX_CODE_DEPTH: usize = 8;
/// The server keeps 63 bytes of a name.
pub(crate) const MAX_NAME: usize = 64 << 10;

/// Why a text was not read to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Excess {
    #[error("brackets are nested more than {MAX_BRACKET_DEPTH} deep")]
    Brackets,
    #[error("code in literals is nested more than {MAX_CODE_DEPTH} deep")]
    Code,
    #[error("a name or operator is longer than 64 kB")]
    Name,
    #[error("there is no memory to decode a literal")]
    Memory,
}
