//! A host that makes any call it likes, and honest clients that check whatever they receive.

mod device;
mod patch;
mod release;
mod store;

use std::collections::HashMap;

use circlegame_client::session::{Connecting, RequestId, Session};
use circlegame_client::{Answer, Error, Policy};
use circlegame_core::{Engine, Identifier, UnixTime};
use circlegame_host::{Backend, Dictionary, HostError, Link, Pump};
use circlegame_protocol::channel::Channel;
use circlegame_protocol::handshake::Initiator;
use circlegame_protocol::message::{Description, Hello, Message, VERSIONS, Welcome};
use circlegame_ta::Fault;
use circlegame_ta::boundary::{
    Attestation, Call, LoadNext, Need, Next, Placement, Residence, SessionId, Status, decode_head,
    deliveries, split_load_reply,
};

use crate::reference::look_up;
pub use device::RecordingDevice;
pub use release::SealedKey;
pub use store::{Bucket, Chunk, RecordingStore};

/// Any time will do, since the fixtures never expire.
pub const NOW: UnixTime = UnixTime(0);

/// Messages for clients.
pub type Deliveries = Vec<(SessionId, Vec<u8>)>;

/// An honest client.
pub struct HonestClient {
    /// The application's name for its session.
    pub id: SessionId,
    /// Its end of the channel.
    pub session: Session,
    asked: HashMap<RequestId, Vec<Identifier>>,
}

/// What a client made of a message.
#[derive(Debug)]
pub enum Received {
    /// The right answers, for this version.
    Answers(u64),
    /// No answer.
    Error(Error),
}

/// The host of one instance of the application, driven by hand. It panics if a client ever takes a
/// wrong answer.
pub struct ManualHost {
    link: Link,
    policy: Policy,
    attestation: Attestation,
    /// Every dictionary that was loaded.
    known: Vec<Dictionary>,
    clients: u8,
    /// The engine that loads ask for.
    pub engine: Engine,
    /// Whether they let it keep the table inside. By default they do not.
    pub residence: Residence,
    /// The nanoseconds that it claims for any step. With the default, `auto` sends up to sixteen
    /// queries for each region of a small table through its ORAM. With zero, it sends none.
    pub timing: u64,
    /// What the engine in service holds inside.
    pub placement: Placement,
    /// The storage of the engine in service.
    pub store: RecordingStore,
    /// That of the engine that is being loaded.
    pub staged_store: RecordingStore,
    /// For the engine that uses one.
    pub device: RecordingDevice,
    /// Whether a dictionary is being loaded, and not only a patch.
    has_new_base: bool,
    /// What that load last said it needs.
    load_next: Option<LoadNext>,
    /// All that the host could observe, but for ciphertext and random leaves.
    pub log: Vec<String>,
}

impl ManualHost {
    /// Starts an instance with nothing loaded.
    pub fn new(backend: &dyn Backend, policy: Policy) -> Self {
        let mut link = Link::start(backend).unwrap();
        let attestation = link.attest().unwrap();
        Self {
            link,
            policy,
            attestation,
            known: Vec::new(),
            clients: 0,
            engine: Engine::default(),
            residence: Residence::Never,
            timing: 1,
            placement: Placement::default(),
            store: RecordingStore::default(),
            staged_store: RecordingStore::default(),
            device: RecordingDevice::default(),
            has_new_base: false,
            load_next: None,
            log: Vec::new(),
        }
    }

    /// Makes one call, which the application must survive. It carries out the reply's storage
    /// requests, and returns the rest.
    pub fn call(&mut self, call: Call, payload: [&[u8]; 2]) -> Result<Vec<u8>, Fault> {
        let outcome = match self.link.call(call, payload) {
            Ok(reply) => Ok(reply.to_vec()),
            Err(HostError::Refused(fault)) => Err(fault),
            Err(error) => panic!("{call:?} killed the application: {error:?}"),
        };
        let len = outcome.as_ref().map(Vec::len);
        self.log.push(format!("{call:?} -> {len:?}, {:?}", self.link.status()));
        outcome.map(|reply| self.follow(call, &reply).to_vec())
    }

    /// Keeps track of the load and the storage, after a call that succeeded.
    fn follow<'a>(&mut self, call: Call, mut reply: &'a [u8]) -> &'a [u8] {
        if let Call::Load(..)
        | Call::Release(_)
        | Call::Tag(_)
        | Call::Fill(_)
        | Call::Patch
        | Call::Append(_) = call
        {
            let next;
            (next, reply) = split_load_reply(reply).unwrap();
            self.log.push(format!("{next:?}"));
            self.load_next = Some(next);
        }
        match call {
            Call::Load(..) => {
                (self.staged_store, self.has_new_base) = (RecordingStore::default(), true)
            }
            Call::Fill(count) => return self.staged_store.execute(count, reply, &mut self.device),
            Call::Switch => {
                if std::mem::take(&mut self.has_new_base) {
                    self.store = std::mem::take(&mut self.staged_store);
                }
                self.placement = decode_head(reply.first_chunk().unwrap()).unwrap();
                self.log.push(format!("{:?}", self.placement));
                return &[];
            }
            Call::Abandon => self.has_new_base = false,
            Call::Turn(count) => return self.store.execute(count, reply, &mut self.device),
            Call::Walk => return self.store.execute(0, reply, &mut self.device),
            _ => {}
        }
        reply
    }

    /// Makes a call whose reply has messages for clients.
    pub fn send(&mut self, call: Call, payload: [&[u8]; 2]) -> Result<Deliveries, Fault> {
        let reply = self.call(call, payload)?;
        Ok(deliveries(&reply).map(|(session, message)| (session, message.to_vec())).collect())
    }

    /// Starts a load, with the dictionary's patch if it has one, and returns the dictionary's chunks
    /// with no tags yet.
    pub fn begin(&mut self, dictionary: &Dictionary) -> Result<Vec<Chunk>, Fault> {
        let header = dictionary.base().header();
        if self.engine.uses_device() {
            let key = self.device.key();
            self.call(Call::Attach, [&key, &[]])?;
        }
        self.call(Call::Load(self.engine, self.residence), [header.bytes(), &[]])?;
        self.know(dictionary);
        dictionary.patch().map(|patch| self.begin_patch(patch)).transpose()?;
        let chunk = |i| Chunk { tag: Vec::new(), bytes: dictionary.chunks(i, 1).to_vec() };
        Ok((0..header.fields().layout.chunks()).map(chunk).collect())
    }

    /// Lets clients take answers for this version, which are then checked against it.
    pub fn know(&mut self, dictionary: &Dictionary) {
        let digest = dictionary.info().header().digest();
        if self.known.iter().all(|known| known.info().header().digest() != digest) {
            self.known.push(dictionary.clone());
        }
    }

    /// Has chunks tagged, one in each call.
    pub fn tag(&mut self, chunks: &mut [Chunk]) -> Result<(), Fault> {
        for chunk in chunks {
            chunk.tag = self.call(Call::Tag(1), [&chunk.bytes, &[]])?;
        }
        Ok(())
    }

    /// Makes one step for the engine that is being loaded. False if it needs none.
    pub fn fill_some(&mut self, chunks: &[Chunk]) -> Result<bool, Fault> {
        let Some(LoadNext::Fill(need)) = self.load_next else { return Ok(false) };
        let payload = match need {
            Need::Timing => self.timing.to_le_bytes().into(),
            _ => self.staged_store.payload(need, chunks),
        };
        let count = u8::from(matches!(need, Need::Chunks(_)));
        self.call(Call::Fill(count), [&payload, &[]]).map(|_| true)
    }

    /// What the last load last said it needs.
    pub fn load_next(&self) -> Option<LoadNext> {
        self.load_next
    }

    /// Makes every such step.
    pub fn fill(&mut self, chunks: &[Chunk]) -> Result<(), Fault> {
        while self.fill_some(chunks)? {}
        Ok(())
    }

    /// Asks the application to serve what was loaded.
    pub fn switch(&mut self) -> Result<(), Fault> {
        self.call(Call::Switch, [&[], &[]]).map(drop)
    }

    /// Loads a dictionary, with its key if it is secret, and serves it.
    pub fn serve(&mut self, dictionary: &Dictionary) -> Result<Vec<Chunk>, Fault> {
        let mut chunks = self.begin(dictionary)?;
        if dictionary.info().is_secret() {
            self.release(dictionary)?;
        }
        self.tag(&mut chunks)?;
        self.fill(&chunks)?;
        dictionary.patch().map(|patch| self.append(patch, patch.body())).transpose()?;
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
    pub fn connect(&mut self) -> HonestClient {
        self.connect_with(self.policy(), |_, _| ()).unwrap()
    }

    /// Relays a handshake, and lets `meddle` change each of its four messages, numbered from 0.
    pub fn connect_with(
        &mut self,
        policy: Policy,
        mut meddle: impl FnMut(usize, &mut Vec<u8>),
    ) -> Result<HonestClient, Box<dyn std::error::Error>> {
        self.clients = self.clients.wrapping_add(1);
        let mut relay = |number, mut message| {
            meddle(number, &mut message);
            message
        };
        let (connecting, hello) = Connecting::new(policy);
        let (hello, offer) = (relay(0, hello), relay(1, self.offer()));
        let (attested, greeting) = connecting.attest(&offer, NOW, &[self.clients; 96])?;
        let deliveries =
            self.send(Call::Open(hello.len() as u16), [&hello, &relay(2, greeting)])?;
        let [(id, welcome)] = deliveries.try_into().unwrap();
        let session = attested.finish(&relay(3, welcome), NOW)?;
        Ok(HonestClient { id, session, asked: HashMap::new() })
    }

    /// Opens a session without a client's own checks.
    pub fn connect_bare(&mut self) -> (SessionId, Channel, Description) {
        let hello = Hello { versions: VERSIONS.to_vec(), dictionary: "audit".into() }.encode();
        let (initiator, greeting) =
            Initiator::greet(&hello, VERSIONS[0], &self.channel_key(), &[9; _]).unwrap();
        let deliveries = self.send(Call::Open(hello.len() as u16), [&hello, &greeting.encode()]);
        let [(id, welcome)] = deliveries.unwrap().try_into().unwrap();
        let (channel, description) = initiator.finish(&Welcome::decode(&welcome).unwrap()).unwrap();
        (id, channel, description)
    }

    /// Hands the application a frame.
    pub fn admit(&mut self, session: SessionId, frame: &[u8]) -> Result<Deliveries, Fault> {
        self.send(Call::Admit(session), [frame, &[]])
    }

    /// Sends chunks, one in each call, and collects any answers.
    pub fn turn(&mut self, chunks: &[Chunk]) -> Result<Deliveries, Fault> {
        let mut deliveries = Vec::new();
        for Chunk { tag, bytes } in chunks {
            deliveries.extend(self.send(Call::Turn(1), [tag, bytes])?);
        }
        while self.link.status().next == Next::Collect {
            deliveries.extend(self.send(Call::Collect, [&[], &[]])?);
        }
        Ok(deliveries)
    }

    /// Brings what the engine last asked the storage to read.
    pub fn walk(&mut self) -> Result<Deliveries, Fault> {
        self.send(Call::Walk, [&self.store.payload(Need::Storage, &[]), &[]])
    }

    /// The call that the queries in flight need next, and its payload. It has at most one chunk.
    pub fn next_call(&self, chunks: &[Chunk]) -> Option<(Call, Vec<u8>)> {
        match self.status().next {
            Next::Idle => None,
            Next::Step(need) => Some(self.step_call(need, chunks)),
            Next::Collect => Some((Call::Collect, Vec::new())),
        }
    }

    /// Makes one step of the engine's upkeep. False if it has none.
    pub fn keep_up(&mut self, chunks: &[Chunk]) -> Result<bool, Fault> {
        let Some(need) = self.status().upkeep else { return Ok(false) };
        let (call, payload) = self.step_call(need, chunks);
        self.call(call, [&payload, &[]]).map(|_| true)
    }

    fn step_call(&self, need: Need, chunks: &[Chunk]) -> (Call, Vec<u8>) {
        let call = if let Need::Chunks(_) = need { Call::Turn(1) } else { Call::Walk };
        (call, self.store.payload(need, chunks))
    }

    /// Checks that the engine in service holds all that [`Self::residence`] lets it.
    #[track_caller]
    pub fn expect_placement(&self) {
        let Placement { is_resident, oram_batch, .. } = self.placement;
        assert_eq!(is_resident, self.residence == Residence::IfItFits, "it has too little memory");
        assert_eq!(
            oram_batch.is_some(),
            is_resident && self.engine == Engine::AUTO,
            "no ORAM fits"
        );
    }

    /// Makes those calls until every query has its answer, under any engine.
    pub fn cycle(&mut self, chunks: &[Chunk]) -> Result<Deliveries, Fault> {
        let mut deliveries = Vec::new();
        while let Some((call, payload)) = self.next_call(chunks) {
            deliveries.extend(self.send(call, [&payload, &[]])?);
        }
        Ok(deliveries)
    }

    /// Gives a client a message, and checks any answers that it takes from it.
    pub fn receive(&mut self, client: &mut HonestClient, message: &[u8]) -> Received {
        let reply = client.session.receive(message, NOW);
        let received = match reply.and_then(|reply| Ok((reply.request, reply.answers?))) {
            Ok((request, answers)) => {
                let questions = client.asked.remove(&request).expect("answered twice");
                let version = answers[0].dictionary_version();
                let source = self.known.iter().rfind(|known| known.info().version() == version);
                let found = |answer: &Answer| {
                    let value = answer.value().map_or(Vec::new(), |value| value.as_bytes().into());
                    answer.is_listed().then_some(value)
                };
                let right = look_up(source.unwrap(), &questions);
                assert!(answers.iter().map(found).eq(right), "wrong answer");
                assert!(version >= client.session.dictionary().version(), "a client stepped back");
                Received::Answers(version)
            }
            Err(error) => Received::Error(error),
        };
        self.log.push(format!("{received:?}"));
        received
    }
}

impl HonestClient {
    /// Seals a request.
    pub fn ask(&mut self, questions: &[Identifier]) -> Vec<u8> {
        let (request, frame) = self.session.ask(questions, NOW).unwrap();
        self.asked.insert(request, questions.to_vec());
        frame
    }
}
