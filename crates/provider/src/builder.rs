//! Collects identifiers, and compiles them into a signed dictionary.

mod compile;
mod entries;
mod exceptions;
mod exclusions;
#[cfg(test)]
mod tests;

use std::borrow::Borrow;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use circlegame_core::hashing::Spreader;
use circlegame_core::matching::MAX_QUERIES_PER_ITEM;
use circlegame_core::{DictionaryInfo, Identifier, Purpose, Representation, UnixTime, Values};
use circlegame_oblivious::Table;
use ring::rand::{SystemRandom, generate};

use self::entries::Entries;
use crate::keys::{Keys, RUN_KEYS};
use crate::output::{OutputFiles, shard_path};
use crate::scratch::Scratch;
use crate::value::ValueFitter;
use crate::{BuildError, Guards, RawValue, Signer};

/// Compiles a list into a dictionary, on all cores.
///
/// However long the list, it needs about 300 MB of memory, and up to 100 MB more for each core. The
/// rest goes to [scratch space](Self::scratch_folder): 16 bytes for each identifier added (32 for
/// a URL or a rule), as many values, and a copy of the dictionary.
pub struct Builder {
    name: Option<String>,
    version: Option<u64>,
    expiry: Expiry,
    guards: Option<Guards>,
    representation: Option<Representation>,
    /// The most slots in a region. Only tests lower it.
    max_slots: u32,
    /// More distinct entries cannot fit in the output.
    max_entries: u64,
    fpr_bits: u8,
    fitter: ValueFitter,
    /// The values were set after the first identifier.
    has_late_values: bool,
    seed: [u8; 32],
    scratch_folder: PathBuf,
    key_file: Option<PathBuf>,
    /// Made for the first identifier.
    entries: Option<Entries>,
    progress: Box<dyn Fn(Progress) + Send + Sync>,
}

#[derive(Clone, Copy)]
enum Expiry {
    Default,
    At(UnixTime),
    Never,
}

/// How far a build has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The entries that have their place in the table.
    pub placed: u64,
    /// The distinct entries.
    pub entries: u64,
}

/// What a build made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The signed header.
    pub info: DictionaryInfo,
    /// The identifiers that had been added before, in the whole list.
    pub duplicates: u64,
    /// The identifiers that an [exclusion](Builder::exclude) kept out, in the whole list.
    pub excluded: u64,
    /// The texts that were too long for a value and were cut, in the whole list and with repeats.
    pub values_cut: u64,
}

impl Builder {
    /// The default for [`Self::fpr_bits`].
    pub const DEFAULT_FPR_BITS: u8 = 30;

    /// How long after its build a dictionary expires by default: 30 days.
    pub const DEFAULT_LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

    /// The most shards in a set.
    pub const MAX_SHARDS: u16 = 256;

    /// The most [queries](DictionaryInfo::queries_per_item) that the rules may make an item cost.
    pub const MAX_QUERIES_PER_ITEM: usize = MAX_QUERIES_PER_ITEM;

    /// The most names, addresses, URLs and rules that can be [excluded](Self::exclude). They stay
    /// in memory.
    pub const MAX_EXCLUDED_HOSTS: usize = 20_000_000;

    /// An empty builder, with a fresh random seed.
    pub fn new() -> Result<Self, BuildError> {
        Ok(Self::with_seed(random()?))
    }

    /// For tests and benchmarks that must repeat. Whoever knows the seed before the list is closed
    /// can bloat the table.
    #[doc(hidden)]
    pub fn with_seed(seed: [u8; 32]) -> Self {
        Self {
            name: None,
            version: None,
            expiry: Expiry::Default,
            guards: None,
            fpr_bits: Self::DEFAULT_FPR_BITS,
            fitter: ValueFitter::default(),
            has_late_values: false,
            seed,
            representation: None,
            max_slots: Table::MAX_SLOTS,
            max_entries: u64::MAX,
            scratch_folder: std::env::temp_dir(),
            key_file: None,
            entries: None,
            progress: Box::new(|_| ()),
        }
    }

    /// Sets the name that clients pin. The default is the one in the signer's key.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Sets the version, which must rise from one build to the next. The default is the time of
    /// the build in microseconds since 1970, or more if that would not be above the version of the
    /// file that it replaces. A file that is dated over an hour ahead does not count.
    pub fn version(mut self, version: u64) -> Self {
        self.version = Some(version);
        self
    }

    /// Makes clients refuse the dictionary from this moment on. The default is
    /// [`Self::DEFAULT_LIFETIME`] after the build.
    pub fn expires_at(mut self, moment: UnixTime) -> Self {
        self.expiry = Expiry::At(moment);
        self
    }

    /// Gives the dictionary no expiry. A host can then serve it to new clients for ever, however
    /// stale it is.
    pub fn never_expires(mut self) -> Self {
        self.expiry = Expiry::Never;
        self
    }

    /// Makes [`Self::write`] and [`Self::write_shards`] check the new dictionary against the one
    /// before it, as `circlegame build` does. Without guards, they replace whatever is there.
    pub fn guards(mut self, guards: Guards) -> Self {
        self.guards = Some(guards);
        self
    }

    /// Promises a false-positive rate of at most 2^-`bits`, for `bits` from 1 to 30. It holds for
    /// an item with all of its queries, so a list with rules or URLs takes more room than below.
    ///
    /// By default an entry takes 12.4 bits up to 10, 16.5 bits up to 14, and 33 bits above.
    /// Think before you lower it: a client that confirms each hit in the clear gives away just the
    /// queries that matter.
    pub fn fpr_bits(mut self, bits: u8) -> Self {
        self.fpr_bits = bits;
        self
    }

    /// Sets how the entries are encoded. The default is [`Representation::Paired`], or
    /// [`Representation::Cuckoo`] for a dictionary with more entries than that holds.
    pub fn representation(mut self, representation: Representation) -> Self {
        self.representation = Some(representation);
        self
    }

    /// Gives every entry a value, which comes with each hit. Set it before you add to the list, and
    /// add with [`Self::add_with`].
    ///
    /// A value takes whole slots of the fingerprint's width, so by default each 4 bytes or part of
    /// them take as much room and time as the dictionary without values. Whoever can guess an item
    /// can read its value, in a [secret](Self::secret) dictionary too.
    pub fn values(mut self, values: Values) -> Self {
        self.has_late_values |= self.entries.is_some();
        self.fitter.values = Some(values);
        self
    }

    /// Encrypts the dictionary under a fresh key, so that a host never holds the list. Each shard
    /// gets its own. A trusted application serves it only once the key has been released to it.
    ///
    /// The key is added to `key_file` before the dictionary is written or returned. The file keeps
    /// the keys of earlier builds, and only its owner can read it. Never give it to the host.
    ///
    /// The [scratch space](Self::scratch_folder) holds the list unencrypted.
    pub fn secret(mut self, key_file: impl Into<PathBuf>) -> Self {
        self.key_file = Some(key_file.into());
        self
    }

    /// Sets where a long list is kept while it is built, in files that have no name. Set it before
    /// you add to the list. The default is the system's temporary folder, which may lie in memory.
    pub fn scratch_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.scratch_folder = folder.into();
        self
    }

    /// Calls `listener` now and then while the table is filled, from any thread.
    pub fn on_progress(mut self, listener: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.progress = Box::new(listener);
        self
    }

    /// Adds an identifier. Repeats are counted and left out.
    pub fn add(&mut self, identifier: &Identifier) -> Result<(), BuildError> {
        self.add_for(identifier, None)
    }

    /// Adds an identifier, and says what it stands for. The dictionary records a kind's
    /// [purpose](DictionaryInfo::purpose) only if every identifier of that kind had the same one.
    pub fn add_for(
        &mut self,
        identifier: &Identifier,
        purpose: Option<Purpose>,
    ) -> Result<(), BuildError> {
        self.add_with(identifier, purpose, RawValue::None)
    }

    /// Like [`Self::add_for`], with a value of the type that was [set](Self::values). An identifier
    /// that is added twice keeps its greatest count, and of any other values the first.
    pub fn add_with<'a>(
        &mut self,
        identifier: &Identifier,
        purpose: Option<Purpose>,
        value: impl Into<RawValue<'a>>,
    ) -> Result<(), BuildError> {
        let value = self.fitter.fit(value.into())?;
        let (max_entries, fpr_bits) = (self.max_entries, self.fpr_bits);
        let entries = self.entries()?;
        entries.keys.check_limit(max_entries)?;
        entries.add(identifier, purpose, &value, fpr_bits)
    }

    /// Keeps an identifier from being listed. Exclude all that you will before you add any.
    ///
    /// An entry that lies inside an exclusion is left out, and a wider one gets a hole. The
    /// exclusion of a bare name or address leaves the URLs below its root listed.
    pub fn exclude(&mut self, identifier: &Identifier) -> Result<(), BuildError> {
        self.entries()?.exclude(identifier)
    }

    fn entries(&mut self) -> Result<&mut Entries, BuildError> {
        self.fitter.check()?;
        Ok(self.entries.get_or_insert_with(|| {
            let scratch = Scratch::new(&self.scratch_folder, 1);
            let keys = Keys::new(scratch, RUN_KEYS, self.fitter.choice());
            Entries::new(keys, Spreader::new(&self.seed))
        }))
    }

    /// Adds many identifiers.
    pub fn add_all(
        mut self,
        identifiers: impl IntoIterator<Item: Borrow<Identifier>>,
    ) -> Result<Self, BuildError> {
        identifiers.into_iter().try_for_each(|identifier| self.add(identifier.borrow()))?;
        Ok(self)
    }

    /// Says where the list will be written, so that a build which is bound to fail does so early.
    /// `shards` is 1 for [`Self::write`]. Call it after the settings, and before adding to the
    /// list.
    ///
    /// It makes those checks of a write that need no entries. From then on, [`Self::add`] fails
    /// once the distinct entries are plainly too many for that number of shards.
    pub fn prepare(
        &mut self,
        shards: u16,
        path: impl AsRef<Path>,
        signer: &dyn Signer,
    ) -> Result<(), BuildError> {
        let shards = if shards == 1 { 1 } else { check_set(shards)? };
        self.check_early(OutputFiles::set(path.as_ref(), shards), signer)?;
        self.max_entries = self.capacity() * u64::from(shards);
        Ok(())
    }

    /// Builds the dictionary into a file. The file is replaced in one step, or not at all. Builds
    /// to one path take turns at that.
    pub fn write(self, path: impl AsRef<Path>, signer: &dyn Signer) -> Result<Report, BuildError> {
        Ok(self.compile_to_files(OutputFiles::set(path.as_ref(), 1), signer)?.remove(0))
    }

    /// Builds the dictionary in memory, as the bytes of its file.
    pub fn into_bytes(self, signer: &dyn Signer) -> Result<Vec<u8>, BuildError> {
        Ok(self.compile_to_bytes(1, signer)?.remove(0))
    }

    /// Splits the list by hash into `count` dictionaries, which clients ask together. They go to
    /// the [`shard_paths`](Self::shard_paths) for `path`.
    ///
    /// The whole set is replaced in one step, or not at all, if its files lie in one folder of a
    /// Unix file system that has locks and symbolic links. Elsewhere they are replaced one by one,
    /// once all are written.
    pub fn write_shards(
        self,
        count: u16,
        path: impl AsRef<Path>,
        signer: &dyn Signer,
    ) -> Result<Vec<Report>, BuildError> {
        self.compile_to_files(OutputFiles::set(path.as_ref(), check_set(count)?), signer)
    }

    /// Splits the list into `count` dictionaries in memory.
    pub fn into_shards(self, count: u16, signer: &dyn Signer) -> Result<Vec<Vec<u8>>, BuildError> {
        self.compile_to_bytes(check_set(count)?, signer)
    }

    /// The files of a set: `list.cgd` in two shards is `list.0-of-2.cgd` and `list.1-of-2.cgd`.
    pub fn shard_paths(count: u16, path: impl AsRef<Path>) -> Vec<PathBuf> {
        (0..count).map(|index| shard_path(path.as_ref(), index, count)).collect()
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("name", &self.name).finish_non_exhaustive()
    }
}

fn check_set(count: u16) -> Result<u16, BuildError> {
    if (2..=Builder::MAX_SHARDS).contains(&count) {
        Ok(count)
    } else {
        Err(BuildError::Shards(count))
    }
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N], BuildError> {
    Ok(generate(&SystemRandom::new()).map_err(|_| BuildError::Random)?.expose())
}
