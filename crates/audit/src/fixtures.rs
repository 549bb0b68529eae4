//! Made-up keys, items and dictionaries.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, OnceLock};

use circlegame_client::{Policy, TrustOrePin};
use circlegame_core::encoding::{Encoding, Grid};
use circlegame_core::header::{Header, sha256};
use circlegame_core::secret::ChunkKey;
use circlegame_core::{
    DictionaryKeys, Engine, Identifier, Patch, Representation, UnixTime, Values,
};
pub use circlegame_host::Dictionary;
use circlegame_provider::{Builder, PatchBuilder, SecretKey, Signer};

/// The entries in each of the [`versions`]. That makes three full chunks and a short one in each
/// region.
pub const ENTRIES: u64 = 40_000;

/// Item number `n`.
pub fn item(n: u64) -> Identifier {
    Identifier::sha256(&bytemuck::cast([n, 0, 0, 0]))
}

/// Item number `n`, as a list has it.
pub fn hex(n: u64) -> String {
    format!("{:016x}{:048}", n.swap_bytes(), 0)
}

/// The provider's key.
pub fn key() -> SecretKey {
    format!("circlegame-secret-key 1 {:064} audit", 1).parse().unwrap()
}

/// Accepts that provider, and simulated evidence.
pub fn policy() -> Policy {
    Policy::new(key().public_key()).allow_simulated().device(TrustOrePin::SIMULATED)
}

/// The file of a dictionary of the items with these numbers.
pub fn dictionary_bytes(numbers: Range<u64>, version: u64, fpr_bits: u8) -> Vec<u8> {
    build(numbers, version, Representation::default(), fpr_bits)
}

fn build(
    numbers: Range<u64>,
    version: u64,
    representation: Representation,
    fpr_bits: u8,
) -> Vec<u8> {
    let builder = Builder::with_seed([version as u8; 32]).version(version).fpr_bits(fpr_bits);
    let builder = builder.representation(representation).add_all(numbers.map(item));
    builder.unwrap().into_bytes(&key()).unwrap()
}

/// That dictionary, opened.
pub fn dictionary(numbers: Range<u64>, version: u64, fpr_bits: u8) -> Dictionary {
    Dictionary::from_bytes(&dictionary_bytes(numbers, version, fpr_bits)).unwrap()
}

/// Version 1, in any representation.
pub fn represented(entries: u64, representation: Representation, fpr_bits: u8) -> Dictionary {
    listed(0..entries, representation, fpr_bits)
}

/// The same, of the items with these numbers.
pub fn listed(numbers: Range<u64>, representation: Representation, fpr_bits: u8) -> Dictionary {
    Dictionary::from_bytes(&build(numbers, 1, representation, fpr_bits)).unwrap()
}

/// The same, where each item has `width` bytes of a hash of its number as its value.
pub fn valued(
    numbers: Range<u64>,
    version: u64,
    (representation, fpr_bits): (Representation, u8),
    width: u8,
) -> Dictionary {
    let builder = Builder::with_seed([version as u8; 32]).version(version).fpr_bits(fpr_bits);
    let mut builder = builder.representation(representation).values(Values::bytes(width));
    for number in numbers {
        let value = sha256(&number.to_le_bytes());
        builder.add_with(&item(number), None, &value[..width.into()]).unwrap();
    }
    Dictionary::from_bytes(&builder.into_bytes(&key()).unwrap()).unwrap()
}

/// The next version of a dictionary, under a patch that adds and removes the items with these numbers.
/// Any values are the patch's own.
pub fn patched(dictionary: &Dictionary, added: Range<u64>, removed: Range<u64>) -> Dictionary {
    let mut builder = PatchBuilder::new([dictionary.base().clone()]).unwrap();
    if dictionary.base().is_secret() {
        builder = builder.secret(keys(dictionary));
    }
    for number in added {
        let (value, values) = (sha256(&number.to_be_bytes()), dictionary.base().values());
        let value = values.map(|values| &value[..values.width().into()]);
        builder.add_with(&item(number), None, value).unwrap();
    }
    removed.for_each(|number| builder.exclude(&item(number)).unwrap());
    let bytes = builder.into_bytes(dictionary.patch().cloned().as_slice(), &key()).unwrap();
    dictionary.clone().with_patch(Patch::from_bytes(&bytes[0]).unwrap()).unwrap()
}

/// The default representation if the engine serves it, or else the engine's fastest.
pub fn representation_for(engine: Engine) -> Representation {
    let served = engine.info().unwrap().representations;
    served.iter().copied().find(|&each| each == Representation::default()).unwrap_or(served[0])
}

/// Versions 0, 1 and 2. They have one size and no entry in common, so that only cryptography tells
/// their chunks apart, and a mix-up changes answers.
pub fn versions() -> &'static [Dictionary; 3] {
    versions_for(Engine::default())
}

/// The same lists, in a representation that this engine serves.
pub fn versions_for(engine: Engine) -> &'static [Dictionary; 3] {
    static VERSIONS: [OnceLock<[Dictionary; 3]>; Representation::ALL.len()] =
        [const { OnceLock::new() }; _];
    let representation = representation_for(engine);
    let bytes = |v| build(v * ENTRIES..(v + 1) * ENTRIES, v, representation, 30);
    VERSIONS[representation as usize]
        .get_or_init(|| [0, 1, 2].map(|v| Dictionary::from_bytes(&bytes(v)).unwrap()))
}

/// The same list as a secret dictionary, under its [`chunk_key`].
pub fn secret(plain: &Dictionary) -> Dictionary {
    let (mut header, key) = (plain.info().header().fields().clone(), chunk_key(plain));
    let mut body = bytemuck::cast_slice(plain.body()).to_vec();
    key.apply_to_body(header.layout, &mut body);
    header.commitment = sha256(&body);
    header.extensions.push(key.to_extension());
    signed(&header, &body)
}

/// The key of a [`secret`] dictionary. It comes from the header, so that no test need carry it.
pub fn chunk_key(dictionary: &Dictionary) -> ChunkKey {
    let mut key = ChunkKey::default();
    *key.bytes_mut() = sha256(&dictionary.base().header().fields().build_id);
    key
}

/// That key, as its provider keeps it.
pub fn keys(dictionary: &Dictionary) -> DictionaryKeys {
    DictionaryKeys::single(*dictionary.base().header().digest(), chunk_key(dictionary))
}

/// A body under any header, signed by the provider.
pub fn signed(header: &Header, body: &[u8]) -> Dictionary {
    Dictionary::from_bytes(&signed_by(&key(), header, body).unwrap()).unwrap()
}

/// The bytes of such a file. `None` if the header is too long.
pub fn signed_by(signer: &SecretKey, header: &Header, body: &[u8]) -> Option<Vec<u8>> {
    let unsigned = header.to_unsigned(signer.public_key().ed25519())?;
    Some([&unsigned, &signer.sign(&unsigned).unwrap()[..], body].concat())
}

/// A dictionary's encoding.
pub fn encoding(dictionary: &Dictionary) -> Encoding {
    Encoding::from_header(dictionary.base().header().fields()).unwrap()
}

/// Where the slots of a cuckoo table or a Bloom filter are.
pub fn grid(dictionary: &Dictionary) -> Grid {
    let Encoding::Probed(table) = encoding(dictionary) else { panic!("it has no grid") };
    *table.grid()
}

/// A real quote that ships inside the `dcap-qvl` package.
#[derive(Clone, Copy)]
pub struct QuoteSample {
    name: &'static str,
    /// A moment at which its collateral was current.
    pub time: UnixTime,
}

/// From an enclave. Like the others, it has collateral from Intel's standard stream.
pub const SGX_SAMPLE: QuoteSample =
    QuoteSample { name: "sgx_quote", time: UnixTime(1_751_000_000) };
/// From a guest, in version 4.
pub const TDX_SAMPLE: QuoteSample = QuoteSample { name: "tdx_quote", ..SGX_SAMPLE };
/// From a guest, in version 5. Its collateral names the platform's own certificate.
pub const TDX_5_SAMPLE: QuoteSample =
    QuoteSample { name: "tdx_quote_td15ex", time: UnixTime(1_792_000_000) };

impl QuoteSample {
    /// The quote and its collateral.
    pub fn read(self) -> [Vec<u8>; 2] {
        static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
            let manifest = Path::new(env!("CARGO_MANIFEST_DIR")).join("Cargo.toml");
            package_folder(&manifest, "dcap-qvl").join("sample")
        });
        let read = |ending| std::fs::read(FOLDER.join(format!("{}{ending}", self.name))).unwrap();
        ["", "_collateral.json"].map(read)
    }
}

/// Where cargo keeps the source of one of a workspace's dependencies.
pub fn package_folder(manifest: &Path, name: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--locked", "--format-version=1", "--filter-platform=host-tuple"]);
    let output = cargo.arg("--manifest-path").arg(manifest).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let package =
        metadata["packages"].as_array().unwrap().iter().find(|p| p["name"] == name).unwrap();
    Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("")
}
