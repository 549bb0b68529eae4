//! The steps to a session with one server, and the session.

use circlegame_bindings::Description;
use circlegame_client::session::{
    self as core, Attested, Connecting, Entropy, check_shards_on_connecting,
};
use circlegame_client::{Assurance, DictionaryInfo, EvidenceType};
use serde_json::json;
use wasm_bindgen::prelude::wasm_bindgen;
use zeroize::Zeroizing;

use crate::{Failure, Options, fill, moment};

/// The first message, and what reads its reply.
#[wasm_bindgen]
pub struct Handshake(Connecting, Vec<u8>);

/// The second message, and what reads its reply.
#[wasm_bindgen]
pub struct Greeting(Attested, Vec<u8>);

/// An attested channel.
#[wasm_bindgen]
pub struct Session(pub(crate) core::Session);

/// The outcome of one request to one server.
#[wasm_bindgen]
pub struct Reply(pub(crate) core::Reply);

/// A dictionary's header.
#[wasm_bindgen]
pub struct Dictionary(pub(crate) DictionaryInfo);

/// The dictionaries of a client's servers.
#[wasm_bindgen]
#[derive(Default)]
pub struct ShardSet(Vec<DictionaryInfo>);

#[wasm_bindgen]
impl Handshake {
    /// For the first session with a server.
    #[wasm_bindgen(constructor)]
    pub fn new(options: &Options) -> Self {
        let (connecting, hello) = Connecting::new(options.policy.clone());
        Self(connecting, hello)
    }

    /// What to send.
    pub fn message(&self) -> Vec<u8> {
        self.1.clone()
    }

    /// Judges the server's evidence.
    pub fn attest(self, reply: &[u8], now: f64) -> Result<Greeting, Failure> {
        let mut entropy = Zeroizing::new([0; size_of::<Entropy>()]);
        fill(&mut *entropy)?;
        let (attested, greeting) = self.0.attest(reply, moment(now), &entropy)?;
        Ok(Greeting(attested, greeting))
    }
}

#[wasm_bindgen]
impl Greeting {
    /// What to send.
    pub fn message(&self) -> Vec<u8> {
        self.1.clone()
    }

    /// Judges the dictionary and the engine.
    pub fn finish(self, reply: &[u8], now: f64) -> Result<Session, Failure> {
        Ok(Session(self.0.finish(reply, moment(now))?))
    }
}

#[wasm_bindgen]
impl Session {
    /// Whether new requests belong on it.
    #[wasm_bindgen(js_name = isUsable)]
    pub fn is_usable(&self, now: f64) -> bool {
        self.0.is_usable(moment(now))
    }

    /// For the session that replaces it, which accepts no older version.
    pub fn reconnect(&self) -> Handshake {
        let (connecting, hello) = self.0.reconnect();
        Handshake(connecting, hello)
    }

    /// Takes a message from the server.
    pub fn receive(&mut self, message: &[u8], now: f64) -> Result<Reply, Failure> {
        Ok(Reply(self.0.receive(message, moment(now))?))
    }

    /// The dictionary that queries go to.
    pub fn dictionary(&self) -> Dictionary {
        Dictionary(self.0.dictionary().clone())
    }

    /// What has been verified, in JSON.
    pub fn describe(&self) -> String {
        let attestation = self.0.attestation();
        let evidence = match attestation.evidence {
            EvidenceType::SGX => "sgx",
            EvidenceType::TDX => "tdx",
            EvidenceType::TRUSTZONE => "trustzone",
            _ => "simulated",
        };
        let verified = json!({
            "evidence": evidence,
            "hardware": attestation.assurance == Assurance::Hardware,
            "engine": self.0.engine().to_string(),
            "dictionary": Description::from(self.0.dictionary()),
        });
        verified.to_string()
    }
}

#[wasm_bindgen]
impl Reply {
    /// The request that it answers.
    #[wasm_bindgen(getter)]
    pub fn request(&self) -> u64 {
        self.0.request.0
    }
}

#[wasm_bindgen]
impl ShardSet {
    /// An empty one.
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one server's.
    pub fn add(&mut self, dictionary: Dictionary) {
        self.0.push(dictionary.0);
    }

    /// Throws unless they hold one whole list, or will once an update has rolled out.
    pub fn check(self) -> Result<(), Failure> {
        Ok(check_shards_on_connecting(&self.0)?)
    }
}
