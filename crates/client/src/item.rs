//! A file or a password in each form that a list may have it, and the queries that ask about it.

use std::io::{self, BufReader, Read, Write};
use std::{fmt, iter};

use md5::{Digest, Md5};
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};

use crate::{Answer, DictionaryInfo, Error, Identifier, Kind, Purpose};

/// A file or a password, with an identifier for each kind by which a list may name it.
///
/// A client's `check` asks by each of those kinds that the answering dictionary holds. One
/// [`Identifier`] cannot do that: a list that has some files by MD5 and others by SHA-256 calls
/// the SHA-256 of the former clear.
#[derive(Clone, Debug)]
pub struct Item {
    purpose: Purpose,
    identifiers: Vec<Identifier>,
}

impl Item {
    /// A password, exactly as it is. One that is not UTF-8 has no NTLM hash, so a dictionary that
    /// holds those cannot answer for it.
    pub fn password(password: impl AsRef<[u8]>) -> Self {
        let forms = Kind::OF_PASSWORDS.map(|kind| Identifier::password(kind, &password));
        Self { purpose: Purpose::Passwords, identifiers: forms.into_iter().flatten().collect() }
    }

    /// A file, from all of its contents.
    pub fn file(contents: impl Read) -> io::Result<Self> {
        let mut hasher = FileHasher::new();
        io::copy(&mut BufReader::with_capacity(1 << 16, contents), &mut hasher)?;
        Ok(hasher.finish())
    }

    /// A file, from hashes of it that you already have. A dictionary that also lists files by
    /// another of MD5, SHA-1 and SHA-256 cannot answer for it.
    pub fn file_hashes(hashes: impl IntoIterator<Item = Identifier>) -> Self {
        let hashes = hashes.into_iter().map(|hash| hash.with_purpose(Purpose::Files));
        Self { purpose: Purpose::Files, identifiers: hashes.collect() }
    }

    /// Its identifiers.
    pub fn identifiers(&self) -> &[Identifier] {
        &self.identifiers
    }

    /// The kinds by which this dictionary lists such items. It is an error if there is none.
    pub fn kinds(purpose: Purpose, dictionary: &DictionaryInfo) -> Result<Vec<Kind>, Error> {
        let wanted = if purpose == Purpose::Files { &Kind::OF_FILES } else { &Kind::OF_PASSWORDS };
        let held = wanted.iter().copied().filter(|kind| dictionary.holds(*kind));
        let conflict = |kind| Error::check_purpose(dictionary, kind, purpose).err();
        let kinds: Vec<_> = held.clone().filter(|kind| conflict(*kind).is_none()).collect();
        if !kinds.is_empty() {
            return Ok(kinds);
        }
        let labels = dictionary.kinds().map(|(label, _)| label.into());
        Err(held.filter_map(conflict).next().unwrap_or_else(|| Error::NoKindFor {
            purpose,
            wanted,
            held: labels.collect(),
        }))
    }
}

/// Makes an [`Item`] of the contents that are written to it.
#[derive(Clone)]
pub struct FileHasher {
    md5: Option<Md5>,
    sha1: Option<Context>,
    sha256: Option<Context>,
}

impl FileHasher {
    /// Hashes with MD5, SHA-1 and SHA-256, which suits any dictionary.
    pub fn new() -> Self {
        Self::only(&Kind::OF_FILES)
    }

    /// Hashes with only these of them, which is faster. See [`Item::kinds`].
    pub fn only(kinds: &[Kind]) -> Self {
        Self {
            md5: kinds.contains(&Kind::MD5).then(Md5::new),
            sha1: kinds.contains(&Kind::SHA1).then(|| Context::new(&SHA1_FOR_LEGACY_USE_ONLY)),
            sha256: kinds.contains(&Kind::SHA256).then(|| Context::new(&SHA256)),
        }
    }

    /// Takes the next bytes.
    pub fn update(&mut self, bytes: &[u8]) {
        self.md5.iter_mut().for_each(|md5| md5.update(bytes));
        self.sha1.iter_mut().chain(&mut self.sha256).for_each(|sha| sha.update(bytes));
    }

    /// The hash of this kind of what has been written, if it computes that.
    pub fn hash(&self, kind: Kind) -> Option<Vec<u8>> {
        let finish = |sha: &Option<Context>| Some(sha.clone()?.finish().as_ref().to_vec());
        match kind {
            Kind::MD5 => Some(self.md5.clone()?.finalize().to_vec()),
            Kind::SHA1 => finish(&self.sha1),
            Kind::SHA256 => finish(&self.sha256),
            _ => None,
        }
    }

    /// The file that was written.
    pub fn finish(self) -> Item {
        let hashes = Kind::OF_FILES.map(|kind| Some(Identifier::new(kind, &self.hash(kind)?)));
        let hashes = hashes.into_iter().flatten();
        Item::file_hashes(hashes.map(|hash| hash.expect("each hash has its kind's length")))
    }
}

impl Default for FileHasher {
    fn default() -> Self {
        Self::new()
    }
}

impl Write for FileHasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Debug for FileHasher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileHasher").finish_non_exhaustive()
    }
}

/// The queries that ask one dictionary about some items. Every item costs the same number.
///
/// All of an item's queries must go into one request, so that one version answers them. If the
/// dictionary changes its kinds, the items must be expanded again.
/// [`Inquiry::check`](crate::session::Inquiry::check) does both.
#[derive(Debug)]
pub struct Expansion {
    queries: Vec<Identifier>,
    per_item: usize,
    /// Reported only after the queries have gone out, or the host would learn what was asked about.
    failure: Option<Error>,
}

impl Expansion {
    /// Chooses the kinds for this dictionary.
    pub fn new(items: &[Item], dictionary: &DictionaryInfo) -> Self {
        let choose = |purpose| {
            let is_asked = items.iter().any(|item| item.purpose == purpose);
            if is_asked { Item::kinds(purpose, dictionary) } else { Ok(Vec::new()) }
        };
        let (files, passwords) = (choose(Purpose::Files), choose(Purpose::Passwords));
        let per_item = files.iter().chain(&passwords).map(Vec::len).fold(1, usize::max);
        let mut failure = files.as_ref().and(passwords.as_ref()).err().cloned();

        let filler = Identifier::md5(&[0; 16]);
        let mut queries = Vec::with_capacity(per_item * items.len());
        for item in items {
            let kinds = if item.purpose == Purpose::Files { &files } else { &passwords };
            let start = queries.len();
            for kind in kinds.as_deref().unwrap_or_default() {
                match item.identifiers.iter().find(|form| form.kind() == *kind) {
                    Some(form) => queries.push(form.clone()),
                    None => _ = failure.get_or_insert(Error::FormMissing { kind: *kind }),
                }
            }
            // Pad with a repeat, which changes no answer. An item with no query has failed.
            let padding = queries.get(start).unwrap_or(&filler).clone();
            queries.extend(iter::repeat_n(padding, start + per_item - queries.len()));
        }
        Self { queries, per_item, failure }
    }

    /// The queries of each item in turn.
    pub fn queries(&self) -> &[Identifier] {
        &self.queries
    }

    /// The number of queries for each item, which is at least one.
    pub fn per_item(&self) -> usize {
        self.per_item
    }

    /// From the outcome of asking about [`Self::queries`] to an answer for each item.
    pub fn finish(self, answers: Result<Vec<Answer>, Error>) -> Result<Vec<Answer>, Error> {
        let answers = match (answers, self.failure) {
            (Err(error), _) if !error.is_deferred() => return Err(error),
            (_, Some(failure)) => return Err(failure),
            (answers, None) => answers?,
        };
        let is_one_version = |item: &[Answer]| {
            item.iter().all(|answer| answer.dictionary_version() == item[0].dictionary_version())
        };
        let items = answers.chunks(self.per_item);
        if answers.len() != self.queries.len() || !items.clone().all(is_one_version) {
            return Err(Error::Usage("one version must answer all of an item's queries"));
        }
        let answer = |(answers, forms): (_, &[Identifier])| {
            Answer::for_item(answers, forms.iter().map(Identifier::kind))
        };
        Ok(items.zip(self.queries.chunks(self.per_item)).map(answer).collect())
    }
}
