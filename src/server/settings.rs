//! The values of the `sqlguard.*` settings. `docs/reference.md` describes them.

use std::ffi::{CStr, CString};

use pgrx::guc::{GucSetting, PostgresGucEnum};
use pgrx::pg_sys;
use sqlguard_detect::{BaselineMode, Enforcement, Policy};

#[derive(Clone, Copy, PartialEq, PostgresGucEnum)]
pub enum Mode {
    #[name = c"log"]
    Log,
    #[name = c"block"]
    Block,
    #[name = c"off"]
    Off,
}

#[derive(Clone, Copy, PartialEq, PostgresGucEnum)]
pub enum BaselineSetting {
    #[name = c"auto"]
    Auto,
    #[name = c"off"]
    Off,
    #[name = c"learn"]
    Learn,
    #[name = c"compare"]
    Compare,
    #[name = c"strict"]
    Strict,
}

#[derive(Clone, Copy, PartialEq, PostgresGucEnum)]
pub enum OnFailure {
    #[name = c"block"]
    Block,
    #[name = c"pass"]
    Pass,
}

#[derive(Clone, Copy, PartialEq, PostgresGucEnum)]
pub enum DeviceSetting {
    #[name = c"cpu"]
    Cpu,
    #[name = c"cuda"]
    Cuda,
}

pub static MODE: GucSetting<Mode> = GucSetting::<Mode>::new(Mode::Log);
pub static THRESHOLD: GucSetting<f64> = GucSetting::<f64>::new(0.5);
pub static BASELINE: GucSetting<BaselineSetting> =
    GucSetting::<BaselineSetting>::new(BaselineSetting::Auto);
pub static ON_FAILURE: GucSetting<OnFailure> = GucSetting::<OnFailure>::new(OnFailure::Block);
pub static REDACT: GucSetting<bool> = GucSetting::<bool>::new(true);
pub static TIMEOUT: GucSetting<i32> = GucSetting::<i32>::new(2000);
pub static DRY_RUN: GucSetting<bool> = GucSetting::<bool>::new(false);
pub static PROBE_BURST: GucSetting<i32> = GucSetting::<i32>::new(10);
pub static RETENTION_DAYS: GucSetting<i32> = GucSetting::<i32>::new(0);
pub static MAX_ALERTS: GucSetting<i32> = GucSetting::<i32>::new(1_000_000);
pub static MAX_ALERTS_SIZE: GucSetting<i32> = GucSetting::<i32>::new(2 * 1024 * 1024);
pub static MEMORY_SIZE: GucSetting<i32> = GucSetting::<i32>::new(64 * 1024);
pub static DEVICE: GucSetting<DeviceSetting> = GucSetting::<DeviceSetting>::new(DeviceSetting::Cpu);
pub static SCORERS: GucSetting<i32> = GucSetting::<i32>::new(0);
pub static CACHE_SIZE: GucSetting<i32> = GucSetting::<i32>::new(2048);
pub static MAX_MODEL_SIZE: GucSetting<i32> = GucSetting::<i32>::new(4096);
pub static RUNTIME_LIBRARY: GucSetting<Option<CString>> = GucSetting::<Option<CString>>::new(None);
pub static TAGS: GucSetting<Option<CString>> = GucSetting::<Option<CString>>::new(Some(
    c"action, application, controller, file, job, route, traceparent",
));
pub static PRIMARY_CONNINFO: GucSetting<Option<CString>> = GucSetting::<Option<CString>>::new(None);

/// Its value may hold a password.
pub const SECRET_SETTING: &[u8] = b"sqlguard.primary_conninfo";

/// This process's value of any setting, as the server spells it. Reads no catalog.
pub fn show(name: &CStr) -> Vec<u8> {
    // SAFETY: returns a C string, or null if there is no such setting.
    unsafe { super::bytes(pg_sys::GetConfigOption(name.as_ptr(), true, false)).to_vec() }
}

/// What the server knows of each setting. Needs a live transaction.
pub fn definitions() -> impl Iterator<Item = &'static pg_sys::config_generic> {
    // SAFETY: the array has that many entries, and a setting is never freed once it is defined.
    unsafe {
        #[cfg(any(feature = "pg14", feature = "pg15"))]
        let (all, count) = (pg_sys::get_guc_variables(), pg_sys::GetNumConfigOptions());
        #[cfg(not(any(feature = "pg14", feature = "pg15")))]
        let (all, count) = {
            let mut count = 0;
            (pg_sys::get_guc_variables(&mut count), count)
        };
        std::slice::from_raw_parts(all, count as usize).iter().map(|&setting| &*setting)
    }
}

/// The names of the guard's settings. Needs a live transaction.
pub fn names() -> Vec<CString> {
    // SAFETY: a setting's name is a C string.
    let names = definitions().map(|setting| unsafe { CStr::from_ptr(setting.name) });
    names
        .filter(|name| name.to_bytes().starts_with(super::catalog::SETTING_PREFIX))
        .map(Into::into)
        .collect()
}

/// Whether queued records can reach the tables: directly, or through a standby's primary.
pub fn can_store() -> bool {
    !super::in_recovery() || PRIMARY_CONNINFO.get().is_some_and(|conninfo| !conninfo.is_empty())
}

/// Whether a flagged statement is rejected.
pub fn blocks() -> bool {
    MODE.get() == Mode::Block && !DRY_RUN.get()
}

pub fn enforcement() -> Enforcement {
    Enforcement { blocks: blocks(), passes_in_outage: ON_FAILURE.get() == OnFailure::Pass }
}

pub fn policy() -> Policy {
    let baseline = match BASELINE.get() {
        BaselineSetting::Auto => BaselineMode::Auto,
        BaselineSetting::Off => BaselineMode::Off,
        BaselineSetting::Learn => BaselineMode::Learn,
        BaselineSetting::Compare => BaselineMode::Compare,
        BaselineSetting::Strict => BaselineMode::Strict,
    };
    Policy { threshold: THRESHOLD.get(), baseline }
}
