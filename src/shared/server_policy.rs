//! The policy settings as the server has them. A session knows only its own values.

use std::ffi::CStr;

use bytemuck::Zeroable;

use super::health::Message;
use crate::server::settings;

const NAMES: [&CStr; 3] = [c"sqlguard.mode", c"sqlguard.baseline", c"sqlguard.threshold"];

#[derive(Zeroable)]
pub struct ServerPolicy([Message; NAMES.len()]);

impl ServerPolicy {
    /// For a process that has no role's or database's settings.
    pub fn publish(&self) {
        for (name, shown) in NAMES.iter().zip(&self.0) {
            shown.set(&String::from_utf8_lossy(&settings::show(name)));
        }
    }

    pub fn values(&self) -> impl Iterator<Item = (&'static [u8], Option<String>)> {
        NAMES.iter().zip(&self.0).map(|(name, shown)| (name.to_bytes(), shown.get()))
    }
}
