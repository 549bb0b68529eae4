//! circlegame's client for C. The comments on what is public become those of the header.

// This crate is the edge between C and Rust.
#![allow(unsafe_code)]

mod answer;
mod options;
mod pointers;
mod status;

use std::ffi::c_char;
use std::fs::File;
use std::{process, ptr};

pub use answer::{Answer, ValueType};
use circlegame_bindings::{Failure, FailureKind, Reading};
use circlegame_client::{Item, Lazy, blocking};
pub use options::Options;
use pointers::{bytes, list, optional_text, text};
pub use status::{Status, circlegame_last_error};
use status::{guard, record};

/// A connection to each server, and one thread that tends them.
pub struct Client {
    client: blocking::Client<Lazy>,
    /// The process that has that thread.
    process: u32,
}

/// Checks the options, and makes a client. It connects at its first call, so the server may be down.
/// It returns `CIRCLEGAME_OK`, or an error and NULL in `*client`.
///
/// # Safety
/// Each pointer, in the options too, is NULL or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn circlegame_client_new(
    options: *const Options,
    client: *mut *mut Client,
) -> Status {
    guard(|| {
        if client.is_null() {
            return Err(Failure::usage("the place for the client is NULL"));
        }
        // SAFETY: the caller's promise.
        let settings = unsafe {
            client.write(ptr::null_mut());
            options.as_ref().ok_or(Failure::usage("the options are NULL"))?.settings()?
        };
        let made = settings.builder()?.connect_lazy_blocking()?;
        let made = Box::new(Client { client: made, process: process::id() });
        // SAFETY: as above.
        unsafe { client.write(Box::into_raw(made)) };
        Ok(Status::CIRCLEGAME_OK)
    })
}

/// Connects now if need be, checks each server against the options, and returns `CIRCLEGAME_OK` or an
/// error. A server can time what follows, so do not call it just before you ask about a file.
///
/// # Safety
/// The pointer is NULL or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn circlegame_client_connect(client: *const Client) -> Status {
    // SAFETY: the caller's promise.
    unsafe { ask(client, ptr::null_mut(), 0, |client| Ok(client.ready().map(|_| Vec::new())?)) }
}

/// Closes a client. NULL is allowed.
///
/// # Safety
/// The client came from `circlegame_client_new`, and no thread uses it any more.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn circlegame_client_free(client: *mut Client) {
    guard(|| {
        // SAFETY: the caller's promise. After a fork it is left alone, since it is the parent's.
        unsafe {
            if client.as_ref().is_some_and(|client| client.process == process::id()) {
                drop(Box::from_raw(client));
            }
        }
        Ok(Status::CIRCLEGAME_OK)
    });
}

/// Asks about one hash, name, URL, address, phone number or text, as people write it. `answer` may be
/// NULL.
///
/// # Safety
/// Each pointer is NULL or valid.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn circlegame_query(
    client: *const Client,
    item: *const c_char,
    answer: *mut Answer,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe { circlegame_query_many(client, &item, 1, ptr::null(), ptr::null(), answer) }
}

/// Asks about `count` items in one call, and writes as many `answers`, unless that is NULL. It returns
/// the greatest of their statuses: an item that cannot be read has an error of its own.
///
/// `kind` is NULL, or a kind to read them as, such as "text". `region` is NULL, or a country whose
/// national phone numbers are read, such as "GB".
///
/// # Safety
/// Each pointer is NULL or valid, `items` and `answers` for `count` elements.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn circlegame_query_many(
    client: *const Client,
    items: *const *const c_char,
    count: usize,
    kind: *const c_char,
    region: *const c_char,
    answers: *mut Answer,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe {
        ask(client, answers, count, |client| {
            let reading = Reading::new(optional_text(kind)?, optional_text(region)?)?;
            let terms = list(items, count)?.iter().map(|item| Ok(reading.term(bytes(*item)?)));
            let outcomes = client.look_up(&terms.collect::<Result<Vec<_>, Failure>>()?)?;
            Ok(outcomes.into_iter().map(|outcome| Ok(outcome?)).collect())
        })
    }
}

/// Asks about a password of `length` bytes, exactly as it is. `answer` may be NULL.
///
/// # Safety
/// Each pointer is NULL or valid, `password` for `length` bytes.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn circlegame_password(
    client: *const Client,
    password: *const c_char,
    length: usize,
    answer: *mut Answer,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe { check(client, answer, || Ok(Item::password(list(password.cast::<u8>(), length)?))) }
}

/// Asks about the file at `path`, by its hashes. It opens no archive. `answer` may be NULL.
///
/// # Safety
/// Each pointer is NULL or valid.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn circlegame_file(
    client: *const Client,
    path: *const c_char,
    answer: *mut Answer,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe {
        check(client, answer, || File::open(text(path)?).and_then(Item::file).map_err(unread))
    }
}

/// Like `circlegame_file`, for a file's contents in memory.
///
/// # Safety
/// Each pointer is NULL or valid, `contents` for `length` bytes.
#[unsafe(no_mangle)]
#[must_use]
pub unsafe extern "C" fn circlegame_contents(
    client: *const Client,
    contents: *const u8,
    length: usize,
    answer: *mut Answer,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe { check(client, answer, || Item::file(list(contents, length)?).map_err(unread)) }
}

fn unread(error: std::io::Error) -> Failure {
    Failure { kind: FailureKind::Item, message: format!("cannot read the file: {error}") }
}

/// # Safety
/// As for [`ask`], with one answer.
unsafe fn check(
    client: *const Client,
    answer: *mut Answer,
    item: impl FnOnce() -> Result<Item, Failure>,
) -> Status {
    // SAFETY: the caller's promise.
    unsafe { ask(client, answer, 1, |client| Ok(vec![Ok(client.check(&item()?)?)])) }
}

type Outcomes = Vec<Result<circlegame_client::Answer, Failure>>;

/// Writes every answer, whatever goes wrong, so that none is left as it was and reads as clear.
///
/// # Safety
/// Both pointers are NULL or valid, `answers` for `count` elements.
unsafe fn ask(
    client: *const Client,
    answers: *mut Answer,
    count: usize,
    call: impl FnOnce(&blocking::Client<Lazy>) -> Result<Outcomes, Failure>,
) -> Status {
    let mut found = Vec::new();
    let status = guard(|| {
        // SAFETY: the caller's promise.
        let client = unsafe { client.as_ref() }.ok_or(Failure::usage("the client is NULL"))?;
        if client.process != process::id() {
            return Err(Failure::usage("a client does not survive a fork; make one in the child"));
        }
        let convert = |outcome: Result<_, _>| match outcome {
            Ok(answer) => Answer::new(&answer),
            Err(failure) => Answer::failed(record(failure)),
        };
        found = call(&client.client)?.into_iter().map(convert).collect();
        Ok(found.iter().map(|answer| answer.status).max().unwrap_or(Status::CIRCLEGAME_OK))
    });
    if !answers.is_null() {
        for place in 0..count {
            let answer = found.get(place).copied().unwrap_or(Answer::failed(status));
            // SAFETY: the caller's promise.
            unsafe { answers.add(place).write(answer) };
        }
    }
    status
}
