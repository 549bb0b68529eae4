//! Hashes a file in one pass, with each kind that is wanted.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use circlegame::{Identifier, Kind};
use md5::{Digest, Md5};
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};

use crate::options::is_stdin;

pub(super) const KINDS: [Kind; 3] = [Kind::MD5, Kind::SHA1, Kind::SHA256];

enum Hasher {
    Md5(Md5),
    Sha(Kind, Context),
}

struct Hashers(Vec<Hasher>);

/// One for each of `kinds`, which are among [`KINDS`].
pub(super) fn identifiers(path: &Path, kinds: &[Kind]) -> io::Result<Vec<Identifier>> {
    if kinds.is_empty() {
        return Ok(Vec::new());
    }
    let input: Box<dyn Read> =
        if is_stdin(path) { Box::new(io::stdin().lock()) } else { Box::new(File::open(path)?) };
    let start = |kind: &Kind| match *kind {
        Kind::MD5 => Hasher::Md5(Md5::new()),
        Kind::SHA1 => Hasher::Sha(*kind, Context::new(&SHA1_FOR_LEGACY_USE_ONLY)),
        _ => Hasher::Sha(*kind, Context::new(&SHA256)),
    };
    let mut hashers = Hashers(kinds.iter().map(start).collect());
    io::copy(&mut BufReader::with_capacity(1 << 16, input), &mut hashers)?;
    let finish = |hasher| match hasher {
        Hasher::Md5(md5) => Identifier::new(Kind::MD5, &md5.finalize()),
        Hasher::Sha(kind, sha) => Identifier::new(kind, sha.finish().as_ref()),
    };
    hashers.0.into_iter().map(finish).collect::<Result<_, _>>().map_err(io::Error::other)
}

impl Write for Hashers {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for hasher in &mut self.0 {
            match hasher {
                Hasher::Md5(md5) => md5.update(bytes),
                Hasher::Sha(_, sha) => sha.update(bytes),
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
