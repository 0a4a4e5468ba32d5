//! Makes sure that every body which the server's parser finds has been judged.
//!
//! The normaliser reads the bodies of DO and CREATE FUNCTION as a part of the text around them, so
//! that nothing in that text runs before the verdict. It finds them without a parser. One that it
//! did not read is judged here, on its own.

use std::ffi::c_char;

use pgrx::pg_sys::{self, DefElem, Node, NodeTag};
use sqlguard_state::{Bucket, Cache};

use super::IsTransactionState;
use crate::guard::judge::{self, Arrival};
use crate::server::{self, Local, report};
use crate::shared::{self, databases};

/// The hashes of the bodies in texts that this backend has let run. Pages never used cost no memory.
static READ: [Bucket; 4096] = bytemuck::zeroed();
/// The text whose bodies were last added, and the message that it came in.
static LAST_SOURCE: Local<(*const c_char, i64)> = Local::new((std::ptr::null(), 0));

/// `source` is the text that has been judged, unless the statement is a function's own.
///
/// # Safety
/// The pointers are valid, and the caller's frame owns nothing.
pub unsafe fn judge_if_unread(statement: *mut Node, source: Option<*const c_char>) {
    // SAFETY: as the caller promises.
    unsafe {
        let options = match (*statement).type_ {
            NodeTag::T_DoStmt => (*statement.cast::<pg_sys::DoStmt>()).args,
            NodeTag::T_CreateFunctionStmt => {
                (*statement.cast::<pg_sys::CreateFunctionStmt>()).options
            }
            _ => return,
        };
        if IsTransactionState()
            && let Some(rejection) = judge::guarded(|| check(options, source))
        {
            report::raise(rejection);
        }
    }
}

unsafe fn check(
    options: *mut pg_sys::List,
    source: Option<*const c_char>,
) -> Option<report::Rejection> {
    // SAFETY: the list holds the statement's options, and the source is a C string.
    let (language, body) = unsafe { (option(options, b"language"), option(options, b"as")?) };
    if !matches!(language, None | Some(b"sql" | b"plpgsql")) || !databases::is_guarded() {
        return None;
    }
    let (read, keyer) = (Cache(&READ), &shared::get().keyer);
    let hash = keyer.bytes(body);
    if read.get(hash).is_none()
        && let Some(source) = source
    {
        // Dynamic texts come one after another at one address, but a client's script is read once.
        let is_clients = source == server::global!(debug_query_string);
        let this = (source, server::statement_start());
        if !is_clients || LAST_SOURCE.replace(this) != this {
            // SAFETY: as above.
            let text = unsafe { server::bytes(source) };
            let dialect = server::dialect().fitting(text);
            sqlguard_shape::bodies(text, dialect, &mut |body| read.put(keyer.bytes(body), 0));
        }
    }
    if read.get(hash).is_some() {
        return None;
    }
    // Nobody without the secret key can put this tag into the body.
    let tag = format!("$b{hash:x}$");
    let text = [b"DO ", tag.as_bytes(), body, tag.as_bytes()].concat();
    let rejection = judge::judge(&text, Arrival::Body);
    if rejection.is_none() {
        sqlguard_shape::bodies(&text, server::dialect(), &mut |body| {
            read.put(keyer.bytes(body), 0)
        });
    }
    rejection
}

/// An option's string, or the first of its list.
unsafe fn option<'a>(options: *mut pg_sys::List, name: &[u8]) -> Option<&'a [u8]> {
    // SAFETY: the caller passes a list of options, whose values are strings or lists of them.
    unsafe {
        let mut found = *server::items::<DefElem>(options)
            .find(|option| server::bytes(option.defname) == name)?;
        if pgrx::is_a(found.arg, NodeTag::T_List) {
            found.arg =
                std::ptr::from_ref(server::items::<Node>(found.arg.cast()).next()?).cast_mut();
        }
        Some(server::bytes(pg_sys::defGetString(&mut found)))
    }
}
