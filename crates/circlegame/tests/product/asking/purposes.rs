//! Passwords are not looked for among files, nor files among passwords.

use circlegame::{Builder, Error, Identifier, Item, Kind, Local, LocalError, Purpose};

use crate::support::{Desk, dictionary, key};

/// The SHA-1 of `b`, as a file or as a password.
const SHA1: &str = "e9d71f5ee7c92d6dc9e92ffdad17b8bd49418f98";

fn listing(entries: &[(&str, Option<Purpose>)]) -> Builder {
    let mut builder = Builder::with_seed([1; 32]);
    for (hex, purpose) in entries {
        builder.add_for(&Identifier::from_hex(hex).unwrap(), *purpose).unwrap();
    }
    builder
}

#[test]
fn a_command_asks_only_the_kinds_that_suit_it() {
    let desk = Desk::new();
    let serve = |entries| {
        listing(entries).write(desk.path("d"), &key()).unwrap();
        desk.write("apps.pub", key().public_key().to_string());
        desk.serve("d")
    };
    let ask = |words: &str, target: &str| desk.pipe(&format!("{words} {target}"), "b");
    let server = serve(&[(SHA1, Some(Purpose::Files))]);
    for target in ["--dictionary d", &server.target] {
        ask("password", target).fails_with("sha1 entries are of files, not of passwords");
        ask("scan -", target).exits(1);
        ask(&format!("query {SHA1}"), target).exits(1);
    }
    let server = serve(&[(SHA1, Some(Purpose::Passwords))]);
    for target in ["--dictionary d", &server.target] {
        ask("scan -", target).fails_with("sha1 entries are of passwords, not of files");
        ask("password", target).exits(1);
    }
    let server = serve(&[(SHA1, Some(Purpose::Passwords)), (&SHA1[..32], None)]);
    ask("scan -", &server.target).exits(0);
}

#[test]
fn the_library_refuses_what_a_list_cannot_answer() {
    let open = |entries| Local::new(dictionary(listing(entries))).unwrap();
    let mut files = open(&[(SHA1, Some(Purpose::Files))]);
    let error = files.query(&Identifier::password(Kind::SHA1, "b").unwrap());
    assert!(matches!(error, Err(LocalError::Client(Error::WrongPurpose { .. }))));
    let error = files.check(&Item::file_hashes([Identifier::md5(&[0; 16])]));
    assert!(matches!(error, Err(LocalError::Client(Error::FormMissing { kind: Kind::SHA1, .. }))));

    let file = |contents: &str| Item::file(contents.as_bytes()).unwrap();
    let items = [file("b"), Item::password("a"), file("a"), Item::password("b")];
    let answers = open(&[(SHA1, None), (&SHA1[..32], None)]).check_all(&items).unwrap();
    assert_eq!(crate::support::listed(&answers), [true, false, false, true]);
}
