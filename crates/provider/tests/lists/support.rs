//! Lists are written with `<md5>`, `<sha1>` and `<sha256>` for hashes that are entries, and with
//! `<x32>`, `<x40>` and `<x64>` for those that must not be.

use std::collections::BTreeSet;
use std::path::Path;

use circlegame_core::{Identifier, Kind, Purpose};
use circlegame_provider::lists::{ListError, Outcome, Reader, Row, Skip};

pub(crate) const ALL: &[&str] = &["md5 <md5>", "sha1 <sha1>", "sha256 <sha256>"];

pub(crate) fn fill(text: &str) -> String {
    let mut text = text.to_owned();
    for (name, len) in [("md5", 32), ("sha1", 40), ("sha256", 64)] {
        let hash = &"0a1b2c3d4e5f6789".repeat(4)[..len];
        text = text.replace(&format!("<{name}>"), hash);
        text = text.replace(&format!("<{}>", name.to_uppercase()), &hash.to_uppercase());
        text = text.replace(&format!("<x{len}>"), &"e7".repeat(len / 2));
    }
    text
}

#[derive(Debug, Default)]
pub(crate) struct Seen {
    pub(crate) accepted: Vec<Identifier>,
    pub(crate) lines: Vec<u64>,
    pub(crate) purposes: Vec<Option<Purpose>>,
    pub(crate) rejected: Vec<(u64, String)>,
    pub(crate) skipped: Vec<Skip>,
}

pub(crate) type Reading = Result<Seen, ListError>;

pub(crate) fn read(text: &str) -> Reading {
    read_with(&Reader::new(), text)
}

pub(crate) fn read_with(reader: &Reader, text: &str) -> Reading {
    read_bytes(reader, "list", fill(text).as_bytes())
}

pub(crate) fn read_bytes(reader: &Reader, name: &str, bytes: &[u8]) -> Reading {
    let mut seen = Seen::default();
    reader.read(name, bytes, |row| seen.add(row)).map(|()| seen)
}

pub(crate) fn read_path(reader: &Reader, path: &Path) -> Reading {
    let mut seen = Seen::default();
    reader.read_path(path, |row| seen.add(row)).map(|()| seen)
}

pub(crate) fn lenient() -> Reader {
    Reader::new().skip_bad_rows()
}

pub(crate) fn filtered(filter: &str) -> Reader {
    Reader::new().filter(filter.parse().unwrap())
}

impl Seen {
    pub(crate) fn without_rules(mut self) -> Self {
        self.accepted.retain(|entry| entry.kind() != Kind::SUBDOMAINS);
        self
    }

    fn add(&mut self, row: Row<'_>) -> Result<(), ListError> {
        match row.outcome {
            Outcome::Accepted(identifier) => {
                self.accepted.push(identifier);
                self.lines.push(row.line);
                self.purposes.push(row.purpose);
            }
            Outcome::Rejected(why) => self.rejected.push((row.line, why.to_string())),
            Outcome::Skipped(why) => self.skipped.push(why),
            _ => unreachable!(),
        }
        Ok(())
    }
}

pub(crate) trait Expect: Sized {
    /// Exactly these entries in this order, each a kind, a space and a value. And exactly these
    /// rejected rows, each a line and part of the message.
    fn gives_and_rejects(self, entries: &[&str], rejected: &[(u64, &str)]) -> Seen;

    fn fails_with(self, cause: &str);

    /// Exactly these entries in any order, whatever was rejected with a warning.
    fn lists(self, entries: &[&str]) -> Seen;

    #[track_caller]
    fn gives(self, entries: &[&str]) -> Seen {
        self.gives_and_rejects(entries, &[])
    }
}

fn digest(entry: &str) -> [u8; 16] {
    let (kind, value) = entry.split_once(' ').unwrap();
    let mut kinds = Kind::BUILT_IN.iter().chain(&[Kind::SUBDOMAINS, Kind::NETWORK]);
    *Identifier::parse(*kinds.find(|known| known.name() == kind).unwrap(), &fill(value))
        .unwrap()
        .digest()
}

impl Expect for Reading {
    #[track_caller]
    fn gives_and_rejects(self, entries: &[&str], rejected: &[(u64, &str)]) -> Seen {
        let seen = self.unwrap();
        assert_eq!(
            (seen.accepted.len(), seen.rejected.len()),
            (entries.len(), rejected.len()),
            "{seen:?}"
        );
        for (found, entry) in seen.accepted.iter().zip(entries) {
            assert_eq!(*found.digest(), digest(entry), "{entry} in {seen:?}");
        }
        for ((line, message), (expected, part)) in seen.rejected.iter().zip(rejected) {
            assert!(line == expected && message.contains(part), "{seen:?}");
        }
        seen
    }

    #[track_caller]
    fn lists(self, entries: &[&str]) -> Seen {
        let seen = self.unwrap();
        let found: BTreeSet<_> = seen.accepted.iter().map(|entry| *entry.digest()).collect();
        let missing: Vec<_> =
            entries.iter().filter(|entry| !found.contains(&digest(entry))).collect();
        assert!(missing.is_empty(), "{missing:?} not in {seen:?}");
        assert_eq!(found.len(), entries.len(), "{seen:?}");
        seen
    }

    #[track_caller]
    fn fails_with(self, cause: &str) {
        let message = self.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
