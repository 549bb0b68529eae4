//! Collects identifiers, and compiles them into a signed dictionary.

use std::borrow::Borrow;
use std::fmt;
use std::path::{Path, PathBuf};

use circlegame_core::hashing::Spreader;
use circlegame_core::header::{Hash, Header, SignedHeader};
use circlegame_core::key::check_name;
use circlegame_core::secret::ChunkKey;
use circlegame_core::{
    DictionaryInfo, Engine, Identifier, Purpose, Representation, Shard, UnixTime,
};
use ring::digest::{Context, SHA256};
use ring::rand::{SystemRandom, generate};

use crate::compiled::{Build, Compiled};
use crate::encode::Job;
use crate::keys::{Census, Keys, RUN_KEYS};
use crate::scratch::Scratch;
use crate::{BuildError, Signer, secret};

/// Compiles a list into a dictionary, on all cores.
///
/// However long the list, it needs about 300 MB of memory, and up to 100 MB more for each core. The
/// rest goes to [scratch space](Self::scratch_folder): 16 bytes for each identifier added, and a
/// copy of the dictionary.
pub struct Builder {
    name: Option<String>,
    version: Option<u64>,
    expires_at: Option<UnixTime>,
    representation: Representation,
    fpr_bits: u8,
    seed: [u8; 32],
    scratch_folder: PathBuf,
    key_file: Option<PathBuf>,
    /// Made for the first identifier.
    keys: Option<Keys>,
    progress: Box<dyn Fn(Progress) + Send + Sync>,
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
}

impl Builder {
    /// The default for [`Self::fpr_bits`].
    pub const DEFAULT_FPR_BITS: u8 = 30;

    /// The most shards in a set.
    pub const MAX_SHARDS: u16 = 256;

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
            expires_at: None,
            fpr_bits: Self::DEFAULT_FPR_BITS,
            seed,
            representation: Representation::default(),
            scratch_folder: std::env::temp_dir(),
            key_file: None,
            keys: None,
            progress: Box::new(|_| ()),
        }
    }

    /// Sets the name that clients pin. The default is the one in the signer's key.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Sets the version, which must rise from one build to the next. The default is the time of
    /// the build, in seconds since 1970.
    pub fn version(mut self, version: u64) -> Self {
        self.version = Some(version);
        self
    }

    /// Makes clients refuse the dictionary from this moment on. By default it never expires.
    pub fn expires_at(mut self, moment: UnixTime) -> Self {
        self.expires_at = Some(moment);
        self
    }

    /// Promises a false-positive rate of at most 2^-`bits`, for `bits` from 1 to 30.
    ///
    /// By default an entry takes 12.4 bits up to 10, 16.5 bits up to 14, and 33 bits above.
    /// Think before you lower it: a client that confirms each hit in the clear gives away just the
    /// queries that matter.
    pub fn fpr_bits(mut self, bits: u8) -> Self {
        self.fpr_bits = bits;
        self
    }

    /// Sets how the entries are encoded.
    pub fn representation(mut self, representation: Representation) -> Self {
        self.representation = representation;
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
        let keys = self
            .keys
            .get_or_insert_with(|| Keys::new(Scratch::new(&self.scratch_folder, 1), RUN_KEYS));
        keys.add(identifier.kind(), Spreader::new(&self.seed).key(identifier.digest()), purpose)
    }

    /// Adds many identifiers.
    pub fn add_all(
        mut self,
        identifiers: impl IntoIterator<Item: Borrow<Identifier>>,
    ) -> Result<Self, BuildError> {
        identifiers.into_iter().try_for_each(|identifier| self.add(identifier.borrow()))?;
        Ok(self)
    }

    /// Builds the dictionary into a file. The file is replaced in one step, or not at all.
    pub fn write(self, path: impl AsRef<Path>, signer: &dyn Signer) -> Result<Report, BuildError> {
        let (compiled, mut reports) = self.compile(&[None], signer)?;
        compiled.write(&[path.as_ref().into()])?;
        Ok(reports.remove(0))
    }

    /// Builds the dictionary in memory, as the bytes of its file.
    pub fn into_bytes(self, signer: &dyn Signer) -> Result<Vec<u8>, BuildError> {
        Ok(self.compile(&[None], signer)?.0.to_bytes()?.remove(0))
    }

    /// Splits the list by hash into `count` dictionaries, which clients ask together. They go to
    /// the [`shard_paths`](Self::shard_paths) for `path`. No file is replaced until all are
    /// written.
    pub fn write_shards(
        self,
        count: u16,
        path: impl AsRef<Path>,
        signer: &dyn Signer,
    ) -> Result<Vec<Report>, BuildError> {
        let (compiled, reports) = self.compile(&new_set(count)?, signer)?;
        compiled.write(&Self::shard_paths(count, path))?;
        Ok(reports)
    }

    /// Splits the list into `count` dictionaries in memory.
    pub fn into_shards(self, count: u16, signer: &dyn Signer) -> Result<Vec<Vec<u8>>, BuildError> {
        self.compile(&new_set(count)?, signer)?.0.to_bytes()
    }

    /// The files of a set: `list.cgd` in two shards is `list.0-of-2.cgd` and `list.1-of-2.cgd`.
    pub fn shard_paths(count: u16, path: impl AsRef<Path>) -> Vec<PathBuf> {
        let path = path.as_ref();
        let one = |index| {
            let shard = path.with_extension(format!("{index}-of-{count}"));
            shard.with_added_extension(path.extension().unwrap_or_default())
        };
        (0..count).map(one).collect()
    }

    fn compile(
        mut self,
        shards: &[Option<Shard>],
        signer: &dyn Signer,
    ) -> Result<(Build, Vec<Report>), BuildError> {
        let name = self.name.take().unwrap_or_else(|| signer.public_key().name().into());
        check_name(&name)?;
        if self.key_file.is_some() && self.representation.engines() == [Engine::PAGED] {
            return Err(BuildError::CannotBeSecret(self.representation));
        }
        let mut keys = self.keys.take().ok_or(BuildError::NoEntries)?;
        keys.flush()?;
        let censuses = keys.census(shards[0])?;
        let (entries, built_at) = (censuses.iter().map(Census::entries).sum(), UnixTime::now());

        let (mut all, mut before) = (Vec::new(), 0);
        for (&shard, census) in shards.iter().zip(&censuses) {
            let (body, fpr_bits) =
                (Scratch::new(&self.scratch_folder, shards.len()), self.fpr_bits);
            let progress = &|placed| (self.progress)(Progress { placed: before + placed, entries });
            let mut job = Job {
                keys: &keys,
                shard,
                census,
                fpr_bits,
                seed: self.seed,
                body: &body,
                progress,
            };
            let encoding = job.encode(self.representation)?;
            let key = self.key_file.is_some().then(|| secret::encrypt(&body, encoding.layout()));
            let key = key.transpose()?;
            let extensions = [
                shard.map(Shard::to_extension),
                key.as_ref().map(ChunkKey::to_extension),
                Purpose::to_extension(keys.purposes()),
            ];
            let header = Header {
                name: name.clone(),
                version: self.version.unwrap_or(built_at.0),
                built_at,
                expires_at: self.expires_at,
                kinds: census.kinds.iter().map(|(kind, n)| (kind.label().into(), *n)).collect(),
                fpr_bits,
                value_len: 0,
                representation: encoding.representation().code(),
                parameters: encoding.parameters(),
                seed: job.seed,
                build_id: random()?,
                layout: encoding.layout(),
                commitment: commit(&body, encoding.layout().body_len())?,
                extensions: extensions.into_iter().flatten().collect(),
            };
            all.push(Compiled { info: sign(&header, signer)?, body, key });
            before += census.entries();
        }
        let duplicates = keys.added() - entries;
        let reports = all.iter().map(|one| Report { info: one.info.clone(), duplicates }).collect();
        Ok((Build { dictionaries: all, key_file: self.key_file }, reports))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("name", &self.name).finish_non_exhaustive()
    }
}

fn new_set(count: u16) -> Result<Vec<Option<Shard>>, BuildError> {
    if !(2..=Builder::MAX_SHARDS).contains(&count) {
        return Err(BuildError::Shards(count));
    }
    let set = random()?;
    Ok((0..count).map(|index| Shard::new(index, count, set)).collect())
}

fn commit(body: &Scratch, len: u64) -> Result<Hash, BuildError> {
    let mut hash = Context::new(&SHA256);
    body.stream(len, |piece| {
        hash.update(piece);
        Ok(())
    })?;
    Ok(bytemuck::pod_read_unaligned(hash.finish().as_ref()))
}

fn sign(header: &Header, signer: &dyn Signer) -> Result<DictionaryInfo, BuildError> {
    let mut bytes =
        header.to_unsigned(signer.public_key().ed25519()).ok_or(BuildError::TooManyKinds)?;
    bytes.extend(signer.sign(&bytes).map_err(BuildError::Signer)?);
    SignedHeader::parse(&bytes).map(DictionaryInfo::new).map_err(|_| BuildError::BadSignature)
}

fn random<const N: usize>() -> Result<[u8; N], BuildError> {
    Ok(generate(&SystemRandom::new()).map_err(|_| BuildError::Random)?.expose())
}
