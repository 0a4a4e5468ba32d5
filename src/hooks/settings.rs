//! Registers the `sqlguard.*` settings, and the hooks that watch over them.

use std::ffi::{CStr, c_int, c_void};

use pgrx::guc::{GucContext, GucFlags, GucRegistry};
use pgrx::pg_sys;

use super::lockdown;
use crate::server::settings::*;

/// Defines a setting that decides what becomes of a statement, with the hooks that watch over it.
macro_rules! define_policy {
    ($define:ident($name:literal, $about:literal, $setting:ident: $raw:ty, $($rest:expr),*)) => {{
        unsafe extern "C-unwind" fn check(value: *mut $raw, _: *mut *mut c_void, source: pg_sys::GucSource::Type) -> bool {
            // SAFETY: the variable is this process's own, and this frame owns nothing.
            unsafe { lockdown::check($name, $setting.as_ptr(), *value, source) };
            true
        }
        unsafe extern "C-unwind" fn assign(value: $raw, _: *mut c_void) {
            // SAFETY: as above.
            unsafe {
                if value != *$setting.as_ptr() {
                    lockdown::before_assignment($name, $setting.as_ptr(), value);
                }
            }
        }
        GucRegistry::$define($name, $about, c"", &$setting, $($rest,)* Some(check), Some(assign), None)
    }};
}

pub fn define() {
    use GucContext::{Postmaster, Sighup, Suset};
    let hidden = GucFlags::SUPERUSER_ONLY;
    // SAFETY: each hook has the type that its kind of setting asks for.
    unsafe {
        define_policy!(define_enum_guc_with_hooks(
            c"sqlguard.mode",
            c"Whether flagged statements are logged or rejected.",
            MODE: c_int,
            Suset, hidden
        ));
        define_policy!(define_float_guc_with_hooks(
            c"sqlguard.threshold",
            c"Scores at or above this are flagged.",
            THRESHOLD: f64,
            0.0, 1.0, Suset, hidden
        ));
        define_policy!(define_enum_guc_with_hooks(
            c"sqlguard.baseline",
            c"How each role's own statements are learned and used.",
            BASELINE: c_int,
            Suset, hidden
        ));
        define_policy!(define_enum_guc_with_hooks(
            c"sqlguard.on_failure",
            c"What block mode does with a statement that could not be judged because the guard failed.",
            ON_FAILURE: c_int,
            Suset, hidden
        ));
        define_policy!(define_bool_guc_with_hooks(
            c"sqlguard.redact",
            c"Keeps literals and comments out of alerts.",
            REDACT: bool,
            Suset, hidden
        ));
        define_policy!(define_int_guc_with_hooks(
            c"sqlguard.timeout",
            c"How long a statement waits for each answer from the scorer.",
            TIMEOUT: c_int,
            1, 600_000, Suset, hidden | GucFlags::UNIT_MS
        ));
        define_policy!(define_bool_guc_with_hooks(
            c"sqlguard.dry_run",
            c"Logs the statements that block mode would reject, and lets them run.",
            DRY_RUN: bool,
            Sighup, hidden
        ));
    }
    let number = |name: &'static CStr,
                  about: &'static CStr,
                  setting,
                  range: std::ops::RangeInclusive<i32>,
                  context,
                  unit: GucFlags| {
        GucRegistry::define_int_guc(
            name,
            about,
            c"",
            setting,
            *range.start(),
            *range.end(),
            context,
            hidden | unit,
        );
    };
    let (plain, kilobytes) = (GucFlags::empty(), GucFlags::UNIT_KB);
    number(
        c"sqlguard.probe_burst",
        c"Failed statements in a minute that make a probe alert; 0 for none.",
        &PROBE_BURST,
        0..=10_000,
        Sighup,
        plain,
    );
    number(
        c"sqlguard.retention_days",
        c"Days for which alerts are kept; 0 for no limit.",
        &RETENTION_DAYS,
        0..=36_500,
        Sighup,
        plain,
    );
    number(
        c"sqlguard.max_alerts",
        c"Alerts kept in each database; 0 for no limit.",
        &MAX_ALERTS,
        0..=i32::MAX,
        Sighup,
        plain,
    );
    number(
        c"sqlguard.max_alerts_size",
        c"Space that the alerts of each database may take; 0 for no limit.",
        &MAX_ALERTS_SIZE,
        0..=i32::MAX,
        Sighup,
        kilobytes,
    );
    number(
        c"sqlguard.memory_size",
        c"Size of the memory of known statements.",
        &MEMORY_SIZE,
        1024..=16 * 1024 * 1024,
        Postmaster,
        kilobytes,
    );
    number(
        c"sqlguard.scorers",
        c"Most threads that score at once; 0 is one for each core, up to 8.",
        &SCORERS,
        0..=64,
        Postmaster,
        plain,
    );
    number(
        c"sqlguard.cache_size",
        c"Size of the shared cache of scores and passed shapes.",
        &CACHE_SIZE,
        16..=512 * 1024,
        Postmaster,
        kilobytes,
    );
    number(
        c"sqlguard.max_model_size",
        c"Size of the largest model that can be loaded.",
        &MAX_MODEL_SIZE,
        2048..=1024 * 1024,
        Postmaster,
        kilobytes,
    );
    GucRegistry::define_enum_guc(
        c"sqlguard.device",
        c"Where the model runs.",
        c"",
        &DEVICE,
        Postmaster,
        hidden,
    );
    GucRegistry::define_string_guc(
        c"sqlguard.runtime_library",
        c"Path of the ONNX Runtime library, if not the installed one.",
        c"",
        &RUNTIME_LIBRARY,
        Postmaster,
        hidden,
    );
    GucRegistry::define_string_guc(
        c"sqlguard.tags",
        c"Keys of the sqlcommenter tags that alerts keep.",
        c"",
        &TAGS,
        Sighup,
        hidden,
    );
    GucRegistry::define_string_guc(
        c"sqlguard.primary_conninfo",
        c"How a standby connects to its primary, to store its alerts and what it learns.",
        c"",
        &PRIMARY_CONNINFO,
        Sighup,
        hidden,
    );
    // SAFETY: takes a C string.
    unsafe {
        #[cfg(feature = "pg14")]
        pg_sys::EmitWarningsOnPlaceholders(c"sqlguard".as_ptr());
        #[cfg(not(feature = "pg14"))]
        pg_sys::MarkGUCPrefixReserved(c"sqlguard".as_ptr());
    }
}
