//! Which services a client trusts.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use circlegame_protocol::message::Description;

use crate::floor::{Floor, is_from_future};
use crate::{
    Assurance, Board, ChannelKey, DictionaryInfo, Engine, Evidence, EvidenceType, ProviderKey,
    TrustOrePin, UnixTime, Untrusted, Verifier,
};

/// What a client requires of the trusted application, for privacy, and of the dictionary, for
/// right answers.
///
/// A host can serve an old dictionary to a new client. Only an expiry in the dictionary,
/// [`max_age`](Self::max_age) or [`min_version`](Self::min_version) can stop that.
#[derive(Clone)]
pub struct Policy {
    /// Never empty.
    providers: Vec<ProviderKey>,
    name: Option<String>,
    pub(crate) floor: Floor,
    max_age: Option<Duration>,
    pub(crate) verifiers: Vec<Arc<dyn Verifier>>,
    pub(crate) devices: Vec<TrustOrePin>,
    allow_simulated: bool,
    pub(crate) allow_paged: bool,
}

impl Policy {
    /// Accepts this provider's dictionary, under the name in its key. It accepts no evidence until
    /// you add a [`verifier`](Self::verifier) or [`allow_simulated`](Self::allow_simulated).
    pub fn new(provider: ProviderKey) -> Self {
        Self {
            providers: vec![provider],
            name: None,
            floor: Floor::default(),
            max_age: None,
            verifiers: Vec::new(),
            devices: Vec::new(),
            allow_simulated: false,
            allow_paged: false,
        }
    }

    /// Accepts another signing key too, and its name, so that a provider can rotate keys.
    pub fn provider(mut self, provider: ProviderKey) -> Self {
        self.providers.push(provider);
        self
    }

    /// Accepts only the dictionary of this name, whatever the keys' names are.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Refuses versions below this one.
    pub fn min_version(mut self, version: u64) -> Self {
        self.floor.all = version;
        self
    }

    /// Refuses a dictionary that was built longer ago than this, or is dated over an hour ahead of
    /// the clock.
    pub fn max_age(mut self, age: Duration) -> Self {
        self.max_age = Some(age);
        self
    }

    /// Accepts the evidence that this verifier accepts.
    pub fn verifier(mut self, verifier: impl Verifier + 'static) -> Self {
        self.verifiers.push(Arc::new(verifier));
        self
    }

    /// Accepts [`Engine::TRUSTORE`] on this device. A development board also needs
    /// [`allow_simulated`](Self::allow_simulated).
    pub fn device(mut self, device: TrustOrePin) -> Self {
        self.devices.push(device);
        self
    }

    /// Accepts [`Engine::PAGED`], which is there for comparison with the
    /// paper. **A host that can watch the cache or the branches can read every query.**
    pub fn allow_paged(mut self) -> Self {
        self.allow_paged = true;
        self
    }

    /// Accepts a service that no hardware protects. **Its host can read every query.**
    ///
    /// If the policy has verifiers, one of them must still accept the evidence.
    pub fn allow_simulated(mut self) -> Self {
        self.allow_simulated = true;
        self
    }

    pub(crate) fn wanted_name(&self) -> &str {
        self.name.as_deref().unwrap_or(self.providers[0].name())
    }

    /// For each name that it accepts, the same policy with that as the wanted name.
    #[cfg(feature = "websocket")]
    pub(crate) fn for_each_name(&self) -> Vec<Self> {
        let mut policies: Vec<Self> = Vec::new();
        for first in 0..self.providers.len() {
            let mut policy = self.clone();
            policy.providers.swap(0, first);
            if policies.iter().all(|other| other.wanted_name() != policy.wanted_name()) {
                policies.push(policy);
            }
        }
        policies
    }

    pub(crate) fn judge_evidence(
        &self,
        evidence: &Evidence,
        key: &ChannelKey,
        now: UnixTime,
    ) -> Result<Assurance, Untrusted> {
        let mut verdict = match evidence.kind {
            EvidenceType::SIMULATED if self.verifiers.is_empty() => {
                self.judge_assurance(Assurance::Simulated)
            }
            kind => Err(Untrusted::NoVerifier(kind)),
        };
        for verifier in self.verifiers.iter().filter(|v| v.evidence_type() == evidence.kind) {
            let next = match verifier.verify(&evidence.data, key, now) {
                Ok(assurance) => self.judge_assurance(assurance),
                Err(rejection) => Err(Untrusted::Evidence(rejection.into())),
            };
            // A verifier that knew the application has the more useful error.
            if next.is_ok() || !matches!(verdict, Ok(_) | Err(Untrusted::Simulated)) {
                verdict = next;
            }
        }
        verdict
    }

    fn judge_assurance(&self, assurance: Assurance) -> Result<Assurance, Untrusted> {
        let enough = assurance == Assurance::Hardware || self.allow_simulated;
        if enough { Ok(assurance) } else { Err(Untrusted::Simulated) }
    }

    /// Returns the most that a session on this engine can be worth.
    pub(crate) fn judge_engine(&self, offered: &Description) -> Result<Assurance, Untrusted> {
        match (offered.engine, offered.device) {
            (Engine::TRUSTORE, Some(key)) => {
                let listed =
                    Board::judge(|board| self.devices.contains(&TrustOrePin { key, board }));
                let assurance = listed.ok_or(Untrusted::UnlistedDevice)?;
                self.judge_assurance(assurance)
            }
            (Engine::TRUSTORE, None) => Err(Untrusted::UnlistedDevice),
            (Engine::PAGED, _) if self.allow_paged => Ok(Assurance::Hardware),
            _ if offered.oblivious => Ok(Assurance::Hardware),
            (engine, _) => Err(Untrusted::LeakyEngine(engine)),
        }
    }

    pub(crate) fn judge_dictionary(
        &self,
        dictionary: &DictionaryInfo,
        now: UnixTime,
    ) -> Result<(), Untrusted> {
        if !self.providers.iter().any(|key| key.ed25519() == dictionary.signing_key()) {
            return Err(Untrusted::UnknownProvider);
        }
        let is_named = match &self.name {
            Some(name) => name == dictionary.name(),
            None => self.providers.iter().any(|key| key.name() == dictionary.name()),
        };
        if !is_named {
            let served = dictionary.name().into();
            let wanted = self.wanted_name().into();
            return Err(Untrusted::WrongName { served, wanted });
        }
        let version = dictionary.version();
        let built_at = dictionary.built_at();
        let least = self.floor.least_for(dictionary, now);
        if version < least {
            return Err(Untrusted::OldVersion { version, least });
        }
        if let Some(expiry) = dictionary.expires_at().filter(|expiry| now >= *expiry) {
            return Err(Untrusted::Expired(expiry));
        }
        match self.max_age {
            Some(max_age) if now.0.saturating_sub(built_at.0) > max_age.as_secs() => {
                Err(Untrusted::OldBuild { built_at, max_age })
            }
            Some(_) if is_from_future(dictionary, now) => {
                Err(Untrusted::FutureBuild { built_at, now })
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Policy")
            .field("name", &self.wanted_name())
            .field("min_version", &self.floor.all)
            .field("allow_simulated", &self.allow_simulated)
            .finish_non_exhaustive()
    }
}
