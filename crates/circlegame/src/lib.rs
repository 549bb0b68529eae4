//! Private membership tests on trusted hardware: ask "is this on your list?" without the server
//! learning the question or the answer.
//!
//! A *provider* compiles a list into a signed dictionary. An untrusted *host* streams it through a
//! trusted application. A *client* attests that application, and queries it over a channel that
//! ends inside it.
//!
//! ```
//! use circlegame::{Builder, Dictionary, Identifier, Policy, SecretKey, Server, Sim, blocking};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let malware = Identifier::from_hex("44d88612fea8a8f36de82e1278abb02f")?;
//!
//! let key = SecretKey::generate("malware")?;
//! let bytes = Builder::new()?.add_all([&malware])?.into_bytes(&key)?;
//!
//! let dictionary = Dictionary::from_bytes(&bytes)?;
//! let server = Server::builder(dictionary, Sim::new()).bind_blocking("127.0.0.1:0")?;
//!
//! // `Sim` protects nothing, so the client must opt in.
//! let policy = Policy::new(key.public_key()).allow_simulated();
//! let client = blocking::Client::connect(server.url(), policy)?;
//! assert!(client.query(&malware)?.is_listed());
//! # Ok(()) }
//! ```
//!
//! | Feature | Gives |
//! | --- | --- |
//! | none | [`Identifier`], [`Item`], [`Term`], [`Policy`], and the client without I/O in [`session`] |
//! | `identities` | [`Identities`]: policy files, and the verifier for TrustZone |
//! | `client` | that, and [`Client`] and [`blocking::Client`], over WebSocket |
//! | `sgx-verifier` | SGX and TDX entries in policy files |
//! | `phone` | the numbering plans that [`Identifier::phone`] needs |
//! | `provider` | [`Builder`], [`SecretKey`] and the [`lists`] readers |
//! | `server` | [`Server`], [`Local`], [`Sim`], and the [`backend`] traits |
//! | `dcap` | [`Collateral`], which SGX and TDX servers fetch from Intel |
//! | `cli` (default) | all of these, and the `circlegame` command |
//! | `sgx` | the `Sgx` back end, which needs `protoc` to build |
//! | `sgx-emulated` | the `SgxEmulator` back end |
//! | `tdx` | the `Tdx` back end |
//! | `teaclave` | the `Teaclave` back end, which links Intel's `libsgx_urts` |
//! | `trustore` | the engine of that name, and `TrustOre`, which attaches its device to a back end |
//! | `trustzone` | the `TrustZone` back end, which links OP-TEE's client library |

#[cfg(feature = "server")]
mod local;
#[cfg(feature = "trustore")]
mod with_device;

#[cfg(feature = "sgx-verifier")]
pub use circlegame_client::QuoteError;
pub use circlegame_client::{
    Answer, Assurance, Attestation, Board, ChannelKey, DictionaryInfo, DictionaryKeys,
    DictionaryKeysError, Engine, Error, Evidence, EvidenceType, FileHasher, Identifier,
    IdentifierError, Item, KeyError, Kind, PatchInfo, Policy, ProtocolError, ProviderKey, Reason,
    Region, Rejection, ShardError, Term, TrustOrePin, Unavailable, UnixTime, Untrusted, Value,
    ValueType, Values, Verifier, session,
};
#[cfg(feature = "client")]
pub use circlegame_client::{Client, ClientBuilder, Connected, Lazy, blocking};
#[cfg(feature = "identities")]
pub use circlegame_client::{Identities, IdentitiesError, PinError, TrustZonePin};
pub use circlegame_core::header::DictionaryError;
pub use circlegame_core::{Patch, Purpose, Representation, Shard};
#[cfg(feature = "dcap")]
pub use circlegame_dcap::{Collateral, CollateralError, CollateralService};
#[cfg(feature = "provider")]
pub use circlegame_provider::{
    BuildError, Builder, Guards, KeyFileError, PatchBuilder, PatchError, PatchReport, Progress,
    RawValue, Report, SecretKey, Signer, lists,
};
#[cfg(feature = "sgx")]
pub use circlegame_sgx::Sgx;
#[cfg(feature = "teaclave")]
pub use circlegame_sgx::Teaclave;
#[cfg(any(feature = "sgx", feature = "sgx-emulated"))]
pub use circlegame_sgx::{EnclaveImage, SgxError};
#[cfg(feature = "sgx-emulated")]
pub use circlegame_sgx_emulator::SgxEmulator;
#[cfg(feature = "tdx")]
pub use circlegame_tdx::{Tdx, TdxError};
#[cfg(feature = "trustzone")]
pub use circlegame_trustzone::{TrustZone, TrustZoneError};
#[cfg(feature = "server")]
pub use {
    circlegame_host::{Dictionary, HostError, OpenError, ReloadError, Server, ServerBuilder},
    circlegame_sim::Sim,
    local::{Local, LocalError},
};
#[cfg(feature = "trustore")]
pub use {circlegame_trustore as trustore, with_device::TrustOre};

/// For running the trusted application in an enclave of your own: [`Backend`](backend::Backend)
/// outside it, and the `circlegame-ta` crate inside.
#[cfg(feature = "server")]
pub mod backend {
    pub use circlegame_host::{
        Attester, Backend, BackendError, DeviceError, Instance, MAX_CALL_LEN,
    };
    pub use circlegame_ta::{Fault, Kernel, MAX_REPLY_LEN};
}
