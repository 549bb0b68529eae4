//! The calls that a host makes, and their replies. All of it is public.
//!
//! A call is a head of fixed length and a payload, and so is a reply. A head is this boundary's
//! version, a value in `postcard`, and zeros.
//!
//! The application always says what it needs next. Every reply's head has a [`Status`] for the
//! queries in flight. The reply to a call that moves a load along has a second head, with a
//! [`LoadNext`].

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use bytemuck::{Pod, Zeroable};
use circlegame_core::header::DictionaryError;
use circlegame_core::layout::Layout;
use circlegame_core::{Engine, Representation};
use circlegame_oblivious::OutOfMemory;
use circlegame_protocol::{ChannelKey, Evidence, ProtocolError};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::TeeError;

/// A host and an enclave can come from different releases, so raise it with any change to a call or
/// a reply.
const VERSION: u8 = 6;

/// The length of a head.
pub const HEAD_LEN: usize = 24;

/// The longest reply to any call.
pub const MAX_REPLY_LEN: usize = 32 << 10;

/// The most chunks in one call.
pub(crate) const MAX_CHUNKS: usize = 64;

/// Authenticates one chunk, under a key that only the application knows.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct ChunkTag(pub(crate) [u8; 16]);

/// Names a session. The application picks it and never uses it again, so that answers cannot be
/// steered to a later session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SessionId(pub u64);

/// What the host wants done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Call {
    /// Payload: the back end's request. Reply: an [`Attestation`].
    Attest,
    /// Payload: a hello of that length, and a greeting. Reply: a delivery of the welcome.
    Open(u16),
    /// Forgets a session. Its queries in flight get no answer.
    Close(SessionId),
    /// Payload: a frame of queries. Reply: deliveries.
    Admit(SessionId),
    /// A step for [`Need::Chunks`], for the queries or for [upkeep](Status::upkeep).
    /// Payload: the tags of that many chunks, then the chunks. Reply:
    /// [storage requests](crate::storage), then deliveries.
    Turn(u8),
    /// A step for any other [`Need`]. Payload: what that asks for. Reply: as for [`Self::Turn`].
    Walk,
    /// Reply: deliveries that did not fit in the last one.
    Collect,

    /// Starts to load a dictionary beside the one in service, in place of any other load. Payload:
    /// its signed header. Reply: a [`LoadNext`].
    Load(Engine, Residence),
    /// Opens a channel for the key of the secret dictionary that is being loaded. Payload: a key
    /// hello of that length, and a greeting. Reply: a delivery of the welcome.
    OpenRelease(u16),
    /// Payload: a frame with that key. Reply: a [`LoadNext`], then a delivery of the receipt.
    Release(SessionId),
    /// Payload: that many chunks. Reply: a [`LoadNext`], then their tags. After the last chunk, the
    /// load ends if the dictionary is not the signed one or its engine cannot start.
    Tag(u8),
    /// A step for the engine that is being loaded. Payload: as for [`Self::Turn`] with that many
    /// chunks, or as for [`Self::Walk`] with none. Reply: a [`LoadNext`], then storage requests.
    /// Any error ends the load.
    Fill(u8),
    /// Starts to load a patch, in place of any other such load. It is for the dictionary that is being
    /// loaded, or else for the one in service. Payload: its signed header. Reply: a [`LoadNext`].
    Patch,
    /// Payload: that many of the patch's chunks. Reply: a [`LoadNext`]. Any error ends the whole load.
    Append(u8),
    /// Serves the dictionary and the patch that were loaded. No query may be in flight. Reply: a head with its
    /// [`Placement`].
    Switch,
    /// Ends the load, if there is one, and frees its memory and keys.
    Abandon,
    /// Payload: the key of the TrustOre device, which the application keeps for life. It comes before a
    /// [`Self::Load`] for that engine.
    Attach,
}

/// Whether an engine may keep a table in private memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Residence {
    /// If the table fits beside its successor.
    #[default]
    IfItFits,
    /// No. With this, the hostile host reaches the streamed path in a TEE of any size.
    Never,
}

/// What the engine in service holds in private memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    /// The bytes that it has reserved.
    pub memory: u64,
    /// Whether it holds the whole dictionary, and needs nothing more from the host.
    pub is_resident: bool,
    /// If it has an ORAM there too, the largest batch that it answers through that.
    pub oram_batch: Option<u32>,
    /// If it reads from a shuffled copy on disk, the queries that one copy answers.
    pub epoch: Option<u32>,
}

impl Placement {
    /// For an engine that holds this many bytes, and leaves the dictionary with the host.
    pub(crate) fn of(memory: usize) -> Self {
        Self { memory: memory as u64, ..Self::default() }
    }
}

/// The head of a reply.
pub type Outcome = Result<Status, Fault>;

/// Where the application stands after a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    /// What it needs for the queries in flight.
    pub next: Next,
    /// The queries that it can admit now.
    pub room: u32,
    /// While there are none in flight, a step that would spare later queries the work.
    pub upkeep: Option<Need>,
}

impl Status {
    /// While nothing is in service.
    pub const EMPTY: Self = Self { next: Next::Idle, room: 0, upkeep: None };
}

/// The call that moves the queries in flight along.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Next {
    /// There are none.
    Idle,
    /// A [`Call::Turn`] or a [`Call::Walk`].
    Step(Need),
    /// A [`Call::Collect`].
    Collect,
}

/// The call that moves a load along.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LoadNext {
    /// A [`Call::Release`], over a channel from [`Call::OpenRelease`].
    Key,
    /// A [`Call::Tag`].
    Tag(ChunkRun),
    /// A [`Call::Fill`].
    Fill(Need),
    /// A [`Call::Append`].
    Append(ChunkRun),
    /// A [`Call::Switch`], since the load is complete.
    Switch,
}

/// What an engine needs from the host for its next step, while it loads or while it serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Need {
    /// Chunks of the dictionary, with their tags.
    Chunks(ChunkRun),
    /// All that it has asked the host's storage to read since its last such step.
    Storage,
    /// Only the time to work.
    Nothing,
    /// The nanoseconds that its last step took, in eight little-endian bytes.
    Timing,
}

/// Consecutive chunks. The host brings the first, and as many of the others as it likes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChunkRun {
    /// The index of the first.
    pub first: u64,
    /// Their number.
    pub most: u8,
}

impl ChunkRun {
    /// The first `count` chunks, if it has that many and they take exactly `len` bytes.
    pub(crate) fn check(self, layout: Layout, count: u8, len: usize) -> Result<Range<u64>, Fault> {
        let takes_len = |bytes: Range<u64>| bytes.end - bytes.start == len as u64;
        let is_sound = (1..=self.most).contains(&count) && takes_len(layout.run(self.first, count));
        if is_sound { Ok(self.first..self.first + u64::from(count)) } else { Err(Fault::Malformed) }
    }

    /// As many of these chunks as one call may bring.
    pub(crate) fn new(chunks: Range<u64>) -> Self {
        Self { first: chunks.start, most: (chunks.end - chunks.start).min(MAX_CHUNKS as u64) as u8 }
    }
}

/// The reply to [`Call::Attest`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attestation {
    /// The application's key.
    pub channel_key: ChannelKey,
    /// The platform's proof of it.
    pub evidence: Evidence,
    /// The name of the kernel in use.
    pub kernel: String,
}

/// Why the trusted application refused a call, or could not start. No secret decides which.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Fault {
    /// The host and the application come from releases that cannot work together.
    #[error("the host and the trusted application come from incompatible releases")]
    Incompatible,
    /// The call or its payload has the wrong form or length.
    #[error("the call is malformed")]
    Malformed,
    /// The call makes no sense in the present state.
    #[error("the call is out of order")]
    OutOfOrder,
    /// A platform service failed.
    #[error("{}", TeeError(*.0))]
    Tee(u32),
    /// The memory budget is too small.
    #[error("the trusted application has too little memory")]
    OutOfMemory,
    /// The vector kernel computes wrong results on this processor.
    #[error("the vector kernel failed its self-test")]
    KernelFailed,
    /// The application has no such engine.
    #[error("the trusted application does not have {0}")]
    UnknownEngine(Engine),
    /// The engine cannot look queries up in a dictionary of that representation.
    #[error("the {0} engine cannot serve a {1} dictionary, but the {other} engine can", other = .1.engines()[0])]
    Mismatch(Engine, Representation),
    /// The dictionary is damaged or unsupported.
    #[error(transparent)]
    Dictionary(#[from] DictionaryError),
    /// A chunk or its tag is not the one that was loaded. Every query in flight was dropped.
    #[error("a chunk failed authentication")]
    BadChunk,
    /// The batch or the table of sessions is full, or a frame has more queries than is allowed.
    #[error("the trusted application is full")]
    Full,
    /// The session is closed, or never was open.
    #[error("no such session")]
    UnknownSession,
    /// A client's message cannot be used.
    #[error(transparent)]
    Protocol(#[from] ProtocolError),
    /// An ORAM path is not the one that was stored. The trees, their keys and every query in flight
    /// were dropped.
    #[error("an ORAM path failed authentication, so the trees were discarded")]
    BadPath,
    /// An ORAM's stash overflowed, for which the odds are below 2^-68 a query, or a part of a
    /// resident table or of a shuffle did, for which they are below 2^-64 a batch or a shuffle. The
    /// engine and every query in flight were dropped.
    #[error("an ORAM stash or a part of the table overflowed, so the engine was discarded")]
    Overflow,
    /// An ORAM engine does not fit beside the engine in service, or at all.
    #[error(
        "the {engine} engine needs {needed} KiB of the trusted application's memory for this \
         dictionary, and {free} KiB are free"
    )]
    #[non_exhaustive]
    NoRoom {
        /// The engine that was asked for.
        engine: Engine,
        /// The KiB that it needs.
        needed: u32,
        /// The KiB that it can have.
        free: u32,
    },
    /// The host cannot allocate this many MiB for an ORAM engine's trees.
    #[error("the host cannot allocate {0} MiB for the ORAM trees")]
    NoStorage(u64),
    /// The dictionary is secret, and the engine's branches and addresses depend on its contents.
    #[error("the {0} engine would show a secret dictionary to the host")]
    Exposed(Engine),
    /// The dictionary is secret, and cannot be loaded yet.
    #[error("the dictionary is secret, and its key has not been released")]
    NoKey,
    /// The key is not the one that the header commits to, or was released for another header.
    #[error("the key is not the one for this dictionary")]
    WrongKey,
    /// The dictionary has values, and the engine gives none.
    #[error("the {0} engine cannot serve a dictionary with values, but every other engine can")]
    NoValues(Engine),
    /// What came from the host's disk is not what was put there. The engine, its keys and every query
    /// in flight were dropped.
    #[error("a page from the scratch folder failed authentication, so the engine was discarded")]
    BadPage,
    /// A patch does not fit in its share of the memory.
    #[error(
        "the patch needs {needed} KiB of the trusted application's memory, which has {free} KiB \
         for it: build the dictionary afresh, or give the application more memory"
    )]
    #[non_exhaustive]
    NoRoomForPatch {
        /// The KiB that it needs.
        needed: u32,
        /// The KiB that it can have.
        free: u32,
    },
    /// The engine keeps the dictionary on a TrustOre device, and none is attached.
    #[error("the {0} engine needs a device")]
    NoDevice(Engine),
    /// Clients have judged the application by another device.
    #[error("the trusted application is bound to another device")]
    OtherDevice,
    /// The device has too little memory beside what it holds, or too many channels.
    #[error("the device has no room for this dictionary, which needs {0} KiB and a channel there")]
    DeviceFull(u32),
    /// What came from the device is not its reply to the last packet, or it has lost the dictionary. The
    /// engine, its keys and every query in flight were dropped.
    #[error(
        "the device has another key or has restarted, or a packet was altered, so the engine was \
         discarded"
    )]
    BadDevice,
}

impl From<TeeError> for Fault {
    fn from(error: TeeError) -> Self {
        Self::Tee(error.0)
    }
}

impl From<OutOfMemory> for Fault {
    fn from(_: OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}

impl From<circlegame_oram::Error> for Fault {
    fn from(error: circlegame_oram::Error) -> Self {
        match error {
            circlegame_oram::Error::OutOfMemory => Self::OutOfMemory,
            circlegame_oram::Error::Overflow => Self::Overflow,
            _ => Self::BadPath,
        }
    }
}

/// The head for a [`Call`], an [`Outcome`], a [`LoadNext`] or a [`Placement`].
pub fn encode_head(value: &impl Serialize) -> [u8; HEAD_LEN] {
    let mut head = [0; HEAD_LEN];
    head[0] = VERSION;
    postcard::to_slice(value, &mut head[1..]).expect("every call and outcome fits in a head");
    head
}

/// The inverse of [`encode_head`].
pub fn decode_head<T: DeserializeOwned>(head: &[u8; HEAD_LEN]) -> Result<T, Fault> {
    match head {
        [VERSION, value @ ..] => postcard::from_bytes(value).map_err(|_| Fault::Malformed),
        _ => Err(Fault::Incompatible),
    }
}

/// Splits the payload of a load's reply into what the load needs next, and the rest.
pub fn split_load_reply(payload: &[u8]) -> Option<(LoadNext, &[u8])> {
    let (head, rest) = payload.split_first_chunk()?;
    Some((decode_head(head).ok()?, rest))
}

/// The length of a delivery's label: a session and a length.
pub(crate) const LABEL_LEN: usize = 12;

/// Starts a delivery. The caller appends the `len` bytes of its message.
pub(crate) fn label_delivery(reply: &mut Vec<u8>, session: SessionId, len: usize) {
    reply.extend(session.0.to_le_bytes());
    reply.extend((len as u32).to_le_bytes());
}

/// The messages in a reply's payload, each with the session that it is for.
pub fn deliveries(mut payload: &[u8]) -> impl Iterator<Item = (SessionId, &[u8])> {
    core::iter::from_fn(move || {
        let (session, rest) = payload.split_first_chunk()?;
        let (len, rest) = rest.split_first_chunk()?;
        let message;
        (message, payload) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
        Some((SessionId(u64::from_le_bytes(*session)), message))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_status_fits_in_a_head() {
        let need = Need::Chunks(ChunkRun { first: u64::MAX, most: u8::MAX });
        for (next, upkeep) in [(Next::Step(need), None), (Next::Idle, Some(need))] {
            let outcome = Outcome::Ok(Status { next, room: u32::MAX, upkeep });
            assert_eq!(decode_head(&encode_head(&outcome)), Ok(outcome));
        }
    }

    #[test]
    fn a_head_of_another_version_is_incompatible() {
        let mut head = encode_head(&Call::Attest);
        head[0] = VERSION - 1;
        assert_eq!(decode_head::<Call>(&head), Err(Fault::Incompatible));
    }
}
