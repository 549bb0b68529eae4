//! A client's options, as C gives them.

use std::ffi::c_char;

use circlegame_bindings::{Failure, Settings};

use crate::pointers::{list, optional_text, text};

/// A client's options. Start from all zeros: only the servers and the providers have no default.
#[repr(C)]
pub struct Options {
    /// One ws:// or wss:// URL, or one for each shard.
    pub servers: *const *const c_char,
    /// How many there are.
    pub server_count: usize,
    /// The contents of each `.pub` file whose key may sign the dictionary.
    pub providers: *const *const c_char,
    /// How many there are.
    pub provider_count: usize,
    /// The contents of a policy file, which lists the trusted applications to accept.
    pub policy: *const c_char,
    /// The dictionary's name. The default is the name in the first key.
    pub name: *const c_char,
    /// The server's bearer token.
    pub token: *const c_char,
    /// Certificate authorities in PEM to trust for wss://, besides the platform's.
    pub authorities: *const c_char,
    /// socks5://HOST:PORT or http://HOST:PORT.
    pub proxy: *const c_char,
    /// Refuses a dictionary whose version is lower.
    pub min_version: u64,
    /// Refuses a dictionary that was built longer ago.
    pub max_age_seconds: u32,
    /// The deadline of each call. The default is 30 seconds.
    pub timeout_ms: u32,
    /// A limit for connecting alone. The deadline then counts only the rest.
    pub connect_timeout_ms: u32,
    /// Accepts a server that no hardware protects. Its host can read every query.
    pub allow_simulated: bool,
    /// Sends no pings while idle, which spares a battery.
    pub no_keep_alive: bool,
}

impl Options {
    /// # Safety
    /// Each pointer is NULL or valid.
    pub(crate) unsafe fn settings(&self) -> Result<Settings, Failure> {
        let seconds = |number: u32, unit: f64| (number > 0).then(|| f64::from(number) * unit);
        // SAFETY: the caller's promise.
        let owned =
            |pointer| Ok::<_, Failure>(unsafe { optional_text(pointer) }?.map(String::from));
        // SAFETY: as above.
        let all = |pointers, count| unsafe {
            let texts = list(pointers, count)?.iter().map(|each| Ok(text(*each)?.into()));
            texts.collect::<Result<Vec<String>, Failure>>()
        };
        Ok(Settings {
            servers: all(self.servers, self.server_count)?,
            providers: all(self.providers, self.provider_count)?,
            policies: Vec::from_iter(owned(self.policy)?),
            name: owned(self.name)?,
            min_version: Some(self.min_version),
            max_age: seconds(self.max_age_seconds, 1.0),
            allow_simulated: self.allow_simulated,
            token: owned(self.token)?,
            timeout: seconds(self.timeout_ms, 1e-3),
            connect_timeout: seconds(self.connect_timeout_ms, 1e-3),
            authorities: Vec::from_iter(owned(self.authorities)?),
            proxy: owned(self.proxy)?,
            no_keep_alive: self.no_keep_alive,
        })
    }
}
