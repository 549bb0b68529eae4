//! How a call ends, and the last error's message.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use circlegame_bindings::{Failure, FailureKind};

/// How a call ended. Only `CIRCLEGAME_CLEAR` means that an item is not listed. Every status above
/// `CIRCLEGAME_LISTED` is an error, and `circlegame_last_error` has its cause.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(non_camel_case_types)]
pub enum Status {
    /// A call that asks nothing has succeeded.
    CIRCLEGAME_OK = 0,
    /// The item is not listed.
    CIRCLEGAME_CLEAR = 1,
    /// The item is listed.
    CIRCLEGAME_LISTED = 2,
    /// The item cannot be read, or the dictionary lists no such thing.
    CIRCLEGAME_ERROR_ITEM = 3,
    /// The server cannot be reached, or will not answer now.
    CIRCLEGAME_ERROR_UNAVAILABLE = 4,
    /// The server or its dictionary does not pass the options.
    CIRCLEGAME_ERROR_UNTRUSTED = 5,
    /// An option or an argument is wrong.
    CIRCLEGAME_ERROR_USAGE = 6,
    /// A fault in this library.
    CIRCLEGAME_ERROR_INTERNAL = 7,
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The cause of this thread's last error, or an empty string. It never repeats an item. It is valid
/// until this thread's next call of another function.
#[unsafe(no_mangle)]
pub extern "C" fn circlegame_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Runs a call. A panic ends here, since it must not unwind into C.
pub(crate) fn guard(call: impl FnOnce() -> Result<Status, Failure>) -> Status {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(outcome) => outcome.unwrap_or_else(record),
        Err(_) => {
            set_last_error("an internal fault in circlegame");
            Status::CIRCLEGAME_ERROR_INTERNAL
        }
    }
}

/// Keeps the message for [`circlegame_last_error`].
pub(crate) fn record(failure: Failure) -> Status {
    set_last_error(&failure.message);
    match failure.kind {
        FailureKind::Item => Status::CIRCLEGAME_ERROR_ITEM,
        FailureKind::Unavailable => Status::CIRCLEGAME_ERROR_UNAVAILABLE,
        FailureKind::Untrusted => Status::CIRCLEGAME_ERROR_UNTRUSTED,
        FailureKind::Usage => Status::CIRCLEGAME_ERROR_USAGE,
    }
}

fn set_last_error(message: &str) {
    let message = CString::new(message.replace('\0', " ")).unwrap_or_default();
    // A thread that is ending has nowhere to keep it.
    LAST_ERROR.try_with(|last| last.replace(message)).ok();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        assert_eq!(guard(|| panic!("a fault")), Status::CIRCLEGAME_ERROR_INTERNAL);
        LAST_ERROR.with_borrow(|last| assert!(last.to_str().unwrap().contains("internal")));
    }
}
