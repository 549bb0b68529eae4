//! Messages and progress, which go to standard error.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use circlegame::{DictionaryInfo, UnixTime};
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

static IS_QUIET: AtomicBool = AtomicBool::new(false);

pub(crate) fn set_quiet(is_quiet: bool) {
    IS_QUIET.store(is_quiet, Ordering::Relaxed);
}

pub(crate) fn is_quiet() -> bool {
    IS_QUIET.load(Ordering::Relaxed)
}

/// Like `eprintln!`, which panics if the stream is closed. `--quiet` leaves warnings and errors.
pub(crate) fn note(message: impl Display) {
    let message = message.to_string();
    if !is_quiet() || ["warning:", "error:"].iter().any(|level| message.starts_with(level)) {
        writeln!(io::stderr(), "{message}").ok();
    }
}

/// Prints what a command has done. `--quiet` leaves that out, unless it is JSON.
pub(crate) fn summary(line: impl Display, is_json: bool) -> io::Result<()> {
    if is_json || !is_quiet() { writeln!(io::stdout(), "{line}") } else { Ok(()) }
}

/// A number with its noun, as in "1 entry" and "1,024 entries".
pub(crate) fn counted(number: u64, one: &str, many: &str) -> String {
    format!("{} {}", HumanCount(number), if number == 1 { one } else { many })
}

/// Text from outside, which then can neither steer a terminal nor pass for another line or
/// another text.
pub(crate) fn escaped(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::new();
    for chunk in bytes.as_ref().utf8_chunks() {
        for c in chunk.valid().chars() {
            if is_steering(c) || c == '\\' { text.extend(c.escape_default()) } else { text.push(c) }
        }
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

/// JSON that is as safe to print. JSON itself asks only for the first 32 to be escaped.
pub(crate) fn escaped_json(value: &serde_json::Value) -> String {
    let mut text = String::new();
    for c in value.to_string().chars() {
        if is_steering(c) { _ = write!(text, "\\u{:04x}", u32::from(c)) } else { text.push(c) }
    }
    text
}

/// Control characters, and those that end a line or turn the direction of text.
fn is_steering(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub(crate) fn warn_if_expired(info: &DictionaryInfo) {
    if let Some(expiry) = info.expires_at().filter(|expiry| *expiry <= UnixTime::now()) {
        note(format_args!("warning: the dictionary expired at {expiry}, so clients refuse it"));
    }
}

/// Shows that work goes on, if standard error is a terminal, until it is dropped.
pub(crate) fn spinner(task: &'static str) -> ProgressBar {
    if is_quiet() {
        return ProgressBar::hidden();
    }
    let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear).with_message(task);
    bar.set_style(style("{spinner} {msg} ({elapsed})"));
    bar.enable_steady_tick(Duration::from_millis(120));
    bar
}

/// Turns a spinner into a bar, and moves it.
pub(crate) fn advance(bar: &ProgressBar, task: &'static str, done: u64, total: u64) {
    bar.set_style(style("{spinner} {msg} {wide_bar} {percent}% ({elapsed})"));
    bar.set_message(task);
    bar.set_length(total);
    bar.set_position(done);
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates in this file are valid")
}
