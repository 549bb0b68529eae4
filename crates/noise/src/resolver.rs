//! Gives `snow` its primitives: a platform's AES-GCM and SHA-256, X25519 and ML-KEM-768.
//!
//! `snow`'s own `ring` resolver needs the operating system's randomness, which an enclave lacks.

use alloc::boxed::Box;
use core::marker::PhantomData;

use ml_kem::{Decapsulate, DecapsulationKey768, EncapsulationKey768, KeyExport, TryKeyInit};
use snow::Error;
use snow::params::{CipherChoice, DHChoice, HashChoice, KemChoice};
use snow::resolvers::CryptoResolver;
use snow::types::{Cipher, Dh, Hash, Kem, Random};
use x25519_dalek::{PublicKey, StaticSecret};
use zeroize::Zeroizing;

use crate::{Entropy, Key, Primitives, Sha256, Tag};

/// Serves one handshake.
pub(crate) struct Resolver<P> {
    ephemeral: Zeroizing<[u8; 32]>,
    kem_seed: Zeroizing<[u8; 64]>,
    /// The public half of a responder's static key. To compute it again would cost a device a
    /// quarter of its handshake.
    own_key: [u8; 32],
    primitives: PhantomData<fn() -> P>,
}

impl<P> Resolver<P> {
    pub(crate) fn new(entropy: &Entropy, own_key: [u8; 32]) -> Self {
        let (ephemeral, kem_seed) = ([0; 32].into(), [0; 64].into());
        let mut resolver = Self { ephemeral, kem_seed, own_key, primitives: PhantomData };
        resolver.ephemeral.copy_from_slice(&entropy[..32]);
        resolver.kem_seed.copy_from_slice(&entropy[32..]);
        resolver
    }
}

impl<P: Primitives> CryptoResolver for Resolver<P> {
    fn resolve_rng(&self) -> Option<Box<dyn Random>> {
        Some(Box::new(OneKey(Some(self.ephemeral.clone()))))
    }

    fn resolve_dh(&self, _: &DHChoice) -> Option<Box<dyn Dh>> {
        Some(Box::new(X25519 { secret: [0; 32].into(), public: self.own_key }))
    }

    fn resolve_hash(&self, _: &HashChoice) -> Option<Box<dyn Hash>> {
        Some(Box::new(Hasher(P::Sha256::default())))
    }

    fn resolve_cipher(&self, _: &CipherChoice) -> Option<Box<dyn Cipher>> {
        Some(Box::new(AesGcm::<P>([0; 32].into(), PhantomData)))
    }

    fn resolve_kem(&self, _: &KemChoice) -> Option<Box<dyn Kem>> {
        Some(Box::new(MlKem { seed: self.kem_seed.clone(), pair: None }))
    }
}

/// The randomness for the one ephemeral key. Any other draw fails.
struct OneKey(Option<Zeroizing<[u8; 32]>>);

impl Random for OneKey {
    fn try_fill_bytes(&mut self, out: &mut [u8]) -> Result<(), Error> {
        let key = self.0.as_ref().filter(|key| key.len() == out.len()).ok_or(Error::Rng)?;
        out.copy_from_slice(&**key);
        self.0 = None;
        Ok(())
    }
}

struct X25519 {
    secret: StaticSecret,
    public: [u8; 32],
}

impl Dh for X25519 {
    fn name(&self) -> &'static str {
        "25519"
    }

    fn pub_len(&self) -> usize {
        32
    }

    fn priv_len(&self) -> usize {
        32
    }

    /// `snow` calls it only for the static key, whose public half is there already.
    fn set(&mut self, secret: &[u8]) {
        self.secret = <[u8; 32]>::try_from(secret).expect("our own keys have 32 bytes").into();
    }

    fn generate(&mut self, random: &mut dyn Random) -> Result<(), Error> {
        let mut secret = Zeroizing::new([0; 32]);
        random.try_fill_bytes(&mut *secret)?;
        self.set(&*secret);
        self.public = PublicKey::from(&self.secret).to_bytes();
        Ok(())
    }

    fn pubkey(&self) -> &[u8] {
        &self.public
    }

    fn privkey(&self) -> &[u8] {
        self.secret.as_bytes()
    }

    fn dh(&self, public: &[u8], out: &mut [u8]) -> Result<(), Error> {
        let public = PublicKey::from(*public.first_chunk::<32>().ok_or(Error::Dh)?);
        let shared = self.secret.diffie_hellman(&public);
        *out.first_chunk_mut().ok_or(Error::Dh)? = *shared.as_bytes();
        if shared.was_contributory() { Ok(()) } else { Err(Error::Dh) }
    }
}

struct Hasher<H>(H);

impl<H: Sha256> Hash for Hasher<H> {
    fn name(&self) -> &'static str {
        "SHA256"
    }

    fn block_len(&self) -> usize {
        64
    }

    fn hash_len(&self) -> usize {
        32
    }

    fn reset(&mut self) {
        self.0 = H::default();
    }

    fn input(&mut self, data: &[u8]) {
        self.0.update(data);
    }

    fn result(&mut self, out: &mut [u8]) {
        out[..self.hash_len()].copy_from_slice(&self.0.clone().finish());
    }
}

struct AesGcm<P>(Zeroizing<Key>, PhantomData<fn() -> P>);

impl<P: Primitives> Cipher for AesGcm<P> {
    fn name(&self) -> &'static str {
        "AESGCM"
    }

    fn set(&mut self, key: &Key) {
        *self.0 = *key;
    }

    fn encrypt(&self, nonce: u64, associated: &[u8], plaintext: &[u8], out: &mut [u8]) -> usize {
        let (text, rest) = out.split_at_mut(plaintext.len());
        text.copy_from_slice(plaintext);
        rest[..size_of::<Tag>()].copy_from_slice(&P::seal(&self.0, nonce, associated, text));
        plaintext.len() + size_of::<Tag>()
    }

    fn decrypt(
        &self,
        nonce: u64,
        associated: &[u8],
        sealed: &[u8],
        out: &mut [u8],
    ) -> Result<usize, Error> {
        let (ciphertext, tag) = sealed.split_last_chunk().ok_or(Error::Decrypt)?;
        let text = out.get_mut(..ciphertext.len()).ok_or(Error::Decrypt)?;
        text.copy_from_slice(ciphertext);
        P::open(&self.0, nonce, associated, text, tag).map_err(|_| Error::Decrypt)?;
        Ok(ciphertext.len())
    }
}

const KEM_KEY_LEN: usize = 1184;

/// The initiator makes its key pair from the seed, and the responder its encapsulation.
struct MlKem {
    seed: Zeroizing<[u8; 64]>,
    pair: Option<Box<(DecapsulationKey768, [u8; KEM_KEY_LEN])>>,
}

impl Kem for MlKem {
    fn name(&self) -> &'static str {
        "MLKEM768"
    }

    fn pub_len(&self) -> usize {
        KEM_KEY_LEN
    }

    fn ciphertext_len(&self) -> usize {
        1088
    }

    fn shared_secret_len(&self) -> usize {
        32
    }

    fn generate(&mut self, _: &mut dyn Random) {
        let secret = DecapsulationKey768::from_seed((*self.seed).into());
        let public = secret.encapsulation_key().to_bytes().into();
        self.pair = Some(Box::new((secret, public)));
    }

    fn pubkey(&self) -> &[u8] {
        self.pair.as_ref().map_or(&[], |pair| &pair.1)
    }

    fn encapsulate(
        &self,
        public: &[u8],
        shared_out: &mut [u8],
        ciphertext_out: &mut [u8],
    ) -> Result<(usize, usize), Error> {
        let public = EncapsulationKey768::new_from_slice(public).map_err(|_| Error::Kem)?;
        let randomness = self.seed.first_chunk::<32>().ok_or(Error::Kem)?;
        let (ciphertext, shared) = public.encapsulate_deterministic(randomness.into());
        shared_out[..shared.len()].copy_from_slice(&shared);
        ciphertext_out[..ciphertext.len()].copy_from_slice(&ciphertext);
        Ok((shared.len(), ciphertext.len()))
    }

    fn decapsulate(&self, ciphertext: &[u8], shared_out: &mut [u8]) -> Result<usize, Error> {
        let (secret, _) = &**self.pair.as_ref().ok_or(Error::Kem)?;
        let shared = secret.decapsulate_slice(ciphertext).map_err(|_| Error::Kem)?;
        shared_out[..shared.len()].copy_from_slice(&shared);
        Ok(shared.len())
    }
}
