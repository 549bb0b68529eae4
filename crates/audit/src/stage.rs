//! A host that makes any call it likes, and honest clients that check whatever they hear.

mod release;

use std::collections::HashMap;

use circlegame_client::session::{Connecting, RequestId, Session};
use circlegame_client::{Error, Policy};
use circlegame_core::{Engine, Identifier, UnixTime};
use circlegame_host::{Backend, Dictionary, HostError, Link, Pump};
use circlegame_protocol::message::VERSIONS;
use circlegame_ta::Fault;
use circlegame_ta::boundary::{Attestation, Call, Next, SessionId, Status, deliveries};
use circlegame_ta::orders::has_trees;

use crate::fixtures::contains;
use crate::store::Store;
pub use release::Parcel;

/// Any time will do, since the fixtures never expire.
pub const NOW: UnixTime = UnixTime(0);

/// Messages for clients.
pub type Mail = Vec<(SessionId, Vec<u8>)>;

/// One chunk, as an honest host would send it.
#[derive(Clone)]
pub struct Chunk {
    /// What the application gave for it.
    pub tag: Vec<u8>,
    /// Its contents.
    pub bytes: Vec<u8>,
}

/// An honest client.
pub struct Guest {
    /// The application's name for its session.
    pub id: SessionId,
    /// Its end of the channel.
    pub session: Session,
    asked: HashMap<RequestId, Vec<Identifier>>,
}

/// What a client made of a message.
#[derive(Debug)]
pub enum Heard {
    /// The right answers, for this version.
    Answers(u64),
    /// No answer.
    Error(Error),
}

/// One instance of the application. It panics if a client ever takes a wrong answer.
pub struct Stage {
    link: Link,
    policy: Policy,
    attestation: Attestation,
    /// Every dictionary that was loaded.
    known: Vec<Dictionary>,
    guests: u8,
    /// The engine that loads ask for.
    pub engine: Engine,
    /// The ORAM trees in service.
    pub store: Store,
    /// Those of the load under way.
    pub staged: Store,
    /// All that the host could observe, but for ciphertext and random leaves.
    pub log: Vec<String>,
}

impl Stage {
    /// Starts an instance with nothing loaded.
    pub fn new(backend: &dyn Backend, policy: Policy) -> Self {
        let mut link = Link::start(backend).unwrap();
        let attestation = link.attest().unwrap();
        let (known, store, staged, log) = Default::default();
        Self {
            link,
            policy,
            attestation,
            known,
            guests: 0,
            engine: Engine::ROUTED,
            store,
            staged,
            log,
        }
    }

    /// Makes one call. The application must survive it.
    pub fn call(&mut self, call: Call, payload: [&[u8]; 2]) -> Result<Vec<u8>, Fault> {
        let outcome = match self.link.call(call, payload) {
            Ok(reply) => Ok(reply.to_vec()),
            Err(HostError::Refused(fault)) => Err(fault),
            Err(error) => panic!("{call:?} killed the application: {error:?}"),
        };
        let (len, status) = (outcome.as_ref().map(Vec::len), self.link.status());
        self.log.push(format!("{call:?} -> {len:?}, {status:?}"));
        outcome
    }

    /// Makes a call whose reply is mail.
    pub fn post(&mut self, call: Call, payload: [&[u8]; 2]) -> Result<Mail, Fault> {
        self.call(call, payload).map(|reply| mail(&reply))
    }

    /// Starts a load, and returns the dictionary's chunks with no tags yet.
    pub fn begin(&mut self, dictionary: &Dictionary) -> Result<Vec<Chunk>, Fault> {
        let header = dictionary.info().header();
        self.call(Call::Load(self.engine), [header.bytes(), &[]])?;
        self.staged = Store::default();
        if self.known.iter().all(|known| known.info().header().digest() != header.digest()) {
            self.known.push(dictionary.clone());
        }
        let chunk = |i| Chunk { tag: Vec::new(), bytes: dictionary.chunks(i, 1).to_vec() };
        Ok((0..header.fields().layout.chunks()).map(chunk).collect())
    }

    /// Has chunks tagged, one in each call.
    pub fn tag(&mut self, chunks: &mut [Chunk]) -> Result<(), Fault> {
        for chunk in chunks {
            chunk.tag = self.call(Call::Tag(1), [&chunk.bytes, &[]])?;
        }
        Ok(())
    }

    /// Makes one call that fills trees. True if there was nothing left to do.
    pub fn fill_some(&mut self, chunks: &[Chunk]) -> Result<bool, Fault> {
        let reply = self.call(Call::Fill, [&self.staged.payload(), &[]])?;
        Ok(!self.staged.obey(&reply, chunks).0)
    }

    /// Fills the trees from tagged chunks, if the engine has any.
    pub fn fill(&mut self, chunks: &[Chunk]) -> Result<(), Fault> {
        while has_trees(self.engine) && !self.fill_some(chunks)? {}
        Ok(())
    }

    /// Asks the application to serve what was loaded.
    pub fn switch(&mut self) -> Result<(), Fault> {
        self.call(Call::Switch, [&[], &[]])?;
        self.store = std::mem::take(&mut self.staged);
        Ok(())
    }

    /// Loads a dictionary, with its key if it is secret, and serves it.
    pub fn serve(&mut self, dictionary: &Dictionary) -> Result<Vec<Chunk>, Fault> {
        let mut chunks = self.begin(dictionary)?;
        if dictionary.info().is_secret() {
            self.release(dictionary)?;
        }
        self.tag(&mut chunks)?;
        self.fill(&chunks)?;
        self.switch().map(|()| chunks)
    }

    /// The host's reply to a hello.
    pub fn offer(&self) -> Vec<u8> {
        Pump::offer(&self.attestation, VERSIONS[0])
    }

    /// The key that the evidence binds.
    pub fn channel_key(&self) -> [u8; 32] {
        self.attestation.channel_key
    }

    /// Where the application stands.
    pub fn status(&self) -> Status {
        self.link.status()
    }

    /// The policy that clients start with.
    pub fn policy(&self) -> Policy {
        self.policy.clone()
    }

    /// Relays a handshake faithfully.
    pub fn connect(&mut self) -> Guest {
        self.connect_with(self.policy(), |_, _| ()).unwrap()
    }

    /// Relays a handshake, and lets `meddle` change each of its four messages, numbered from 0.
    pub fn connect_with(
        &mut self,
        policy: Policy,
        mut meddle: impl FnMut(usize, &mut Vec<u8>),
    ) -> Result<Guest, Box<dyn std::error::Error>> {
        self.guests = self.guests.wrapping_add(1);
        let mut relay = |number, mut message| {
            meddle(number, &mut message);
            message
        };
        let (connecting, hello) = Connecting::new(policy);
        let (hello, offer) = (relay(0, hello), relay(1, self.offer()));
        let (attested, greeting) = connecting.attest(&offer, NOW, &[self.guests; 96])?;
        let mail = self.post(Call::Open(hello.len() as u16), [&hello, &relay(2, greeting)])?;
        let [(id, welcome)] = mail.try_into().unwrap();
        let session = attested.finish(&relay(3, welcome), NOW)?;
        Ok(Guest { id, session, asked: HashMap::new() })
    }

    /// Hands the application a frame.
    pub fn admit(&mut self, session: SessionId, frame: &[u8]) -> Result<Mail, Fault> {
        self.post(Call::Admit(session), [frame, &[]])
    }

    /// Sends chunks, one in each call, and collects any answers.
    pub fn turn(&mut self, chunks: &[Chunk]) -> Result<Mail, Fault> {
        let mut mail = Vec::new();
        for Chunk { tag, bytes } in chunks {
            mail.extend(self.post(Call::Turn(1), [tag, bytes])?);
        }
        while self.link.status().next == Next::Collect {
            mail.extend(self.post(Call::Collect, [&[], &[]])?);
        }
        Ok(mail)
    }

    /// Brings the paths that were last asked for.
    pub fn step(&mut self) -> Result<Mail, Fault> {
        let reply = self.call(Call::Walk, [&self.store.payload(), &[]])?;
        Ok(mail(self.store.obey(&reply, &[]).1))
    }

    /// Brings paths until every query has its answer.
    pub fn walk(&mut self) -> Result<Mail, Fault> {
        let mut mail = Vec::new();
        while self.status().next != Next::Idle {
            mail.extend(self.step()?);
        }
        Ok(mail)
    }

    /// Does what the queries in flight need, under any engine.
    pub fn cycle(&mut self, chunks: &[Chunk]) -> Result<Mail, Fault> {
        if self.status().next == Next::Walk { self.walk() } else { self.turn(chunks) }
    }

    /// Gives a client a message, and checks any answers that it takes from it.
    pub fn hear(&mut self, guest: &mut Guest, message: &[u8]) -> Heard {
        let reply = guest.session.receive(message, NOW);
        let heard = match reply.and_then(|reply| Ok((reply.request, reply.answers?))) {
            Ok((request, answers)) => {
                let questions = guest.asked.remove(&request).expect("answered twice");
                let version = answers[0].dictionary_version();
                let source = self.known.iter().rfind(|known| known.info().version() == version);
                let right = contains(source.unwrap(), &questions);
                assert!(answers.iter().map(|answer| answer.is_listed()).eq(right), "wrong answer");
                assert!(version >= guest.session.dictionary().version(), "a client stepped back");
                Heard::Answers(version)
            }
            Err(error) => Heard::Error(error),
        };
        self.log.push(format!("{heard:?}"));
        heard
    }
}

fn mail(payload: &[u8]) -> Mail {
    deliveries(payload).map(|(session, message)| (session, message.to_vec())).collect()
}

impl Guest {
    /// Seals a request.
    pub fn ask(&mut self, questions: &[Identifier]) -> Vec<u8> {
        let (request, frame) = self.session.ask(questions, NOW).unwrap();
        self.asked.insert(request, questions.to_vec());
        frame
    }
}
