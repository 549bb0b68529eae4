//! From C's pointers to references. Each must be NULL, or valid for as long as the result is used.

use std::ffi::{CStr, c_char};
use std::slice;

use circlegame_bindings::Failure;

pub(crate) unsafe fn list<'a, T>(start: *const T, len: usize) -> Result<&'a [T], Failure> {
    match (len, start.is_null()) {
        (0, _) => Ok(&[]),
        (_, true) => Err(Failure::usage("a pointer is NULL, and its length is not 0")),
        // SAFETY: the caller's promise.
        _ => Ok(unsafe { slice::from_raw_parts(start, len) }),
    }
}

pub(crate) unsafe fn bytes<'a>(string: *const c_char) -> Result<&'a [u8], Failure> {
    if string.is_null() {
        return Err(Failure::usage("a string is NULL"));
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { CStr::from_ptr(string) }.to_bytes())
}

pub(crate) unsafe fn text<'a>(string: *const c_char) -> Result<&'a str, Failure> {
    // SAFETY: the caller's promise.
    str::from_utf8(unsafe { bytes(string) }?).map_err(|_| Failure::usage("a string is not UTF-8"))
}

pub(crate) unsafe fn optional_text<'a>(string: *const c_char) -> Result<Option<&'a str>, Failure> {
    // SAFETY: the caller's promise.
    (!string.is_null()).then(|| unsafe { text(string) }).transpose()
}
