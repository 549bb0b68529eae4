//! A verified dictionary in service, under any engine, and its patch if it has one.
//!
//! They are replaced only while no query is in flight, so a query meets one version and one engine
//! from its admission to its answer.

use alloc::boxed::Box;
use alloc::vec::Vec;

use circlegame_core::header::SignedHeader;
use circlegame_oblivious::{Line, Secret, classify};
use circlegame_protocol::frame::{FrameType, QueryTarget};
use circlegame_protocol::message::{Description, Message};

use crate::boundary::{Fault, MAX_REPLY_LEN, Next, Placement, Status};
use crate::engines::{EngineChoice, Loader, Lookup};
use crate::exchange::{CallBuffers, Exchange, VerifiedDictionary};
use crate::patch::PatchLookup;
use crate::pending::{PendingFrame, PendingFrames};
use crate::records::Records;
use crate::sessions::Sessions;

pub(crate) struct Service {
    dictionary: VerifiedDictionary,
    engine: EngineChoice,
    lookup: Box<dyn Lookup>,
    patch: Option<Box<PatchLookup>>,
    frames: PendingFrames,
    /// A step has failed, and the engine cannot go on.
    is_broken: bool,
}

impl Service {
    /// `loader` is ready, and no other service holds any memory.
    pub(crate) fn new(
        dictionary: VerifiedDictionary,
        engine: EngineChoice,
        loader: Box<dyn Loader>,
        max_frames: usize,
    ) -> Result<Box<Self>, Fault> {
        // Before the engine, which can make do with less if the heap is in pieces.
        let frames = PendingFrames::new(max_frames)?;
        Ok(Box::new(Self {
            dictionary,
            engine,
            lookup: loader.finish()?,
            patch: None,
            frames,
            is_broken: false,
        }))
    }

    pub(crate) fn dictionary(&self) -> &VerifiedDictionary {
        &self.dictionary
    }

    /// The patch has been checked against the dictionary, and no query is in flight.
    pub(crate) fn set_patch(&mut self, patch: Option<Box<PatchLookup>>) {
        self.patch = patch;
    }

    /// The one that clients are shown and must name, so a patch's version comes only with the patch.
    fn header(&self) -> &SignedHeader {
        self.patch.as_deref().map_or(self.dictionary.header(), PatchLookup::header)
    }

    pub(crate) fn description(&self) -> Description {
        describe(self.header(), &self.engine, self.max_queries())
    }

    /// The most queries in one frame.
    pub(crate) fn max_queries(&self) -> usize {
        let most = self.lookup.capacity().min(Records::max_count(self.value_len()));
        let most = self.patch.as_ref().map_or(most, |patch| most.min(patch.capacity()));
        self.engine.info.max_frame_queries.map_or(most, |limit| most.min(limit.into()))
    }

    pub(crate) fn placement(&self) -> Placement {
        self.lookup.placement()
    }

    pub(crate) fn status(&self) -> Status {
        let upkeep = self.frames.is_empty().then(|| self.lookup.upkeep()).flatten();
        Status { next: self.next(), room: self.room() as u32, upkeep }
    }

    fn next(&self) -> Next {
        match self.frames.ready(self.lookup.progress()) {
            Some(_) => Next::Collect,
            None if self.frames.is_empty() => Next::Idle,
            None => Next::Step(self.lookup.need()),
        }
    }

    /// The queries that can join now.
    pub(crate) fn room(&self) -> usize {
        let room = if self.frames.is_full() { 0 } else { self.lookup.room() };
        self.patch.as_ref().map_or(room, |patch| room.min(patch.room()))
    }

    /// Takes a decrypted frame of queries, or tells its client that the dictionary has changed.
    pub(crate) fn admit(
        &mut self,
        frame: PendingFrame,
        plaintext: &mut [u8],
        sessions: &mut Sessions,
        reply: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        classify(&mut plaintext[QueryTarget::LEN..]);
        let target =
            QueryTarget { header: *self.header().digest(), engine: self.engine.info.engine };
        let Some(digests) = target.strip(plaintext) else {
            sessions.deliver(frame, FrameType::Changed, &[&self.description().encode()], reply);
            return Ok(());
        };
        if frame.count > self.max_queries().min(self.room()) {
            return Err(Fault::Full);
        }
        self.frames.push(frame, self.lookup.admit(Secret::slice(digests)));
        self.patch.iter_mut().for_each(|patch| patch.admit(Secret::slice(digests)));
        Ok(())
    }

    /// Gives the engine what it needs, with `count` chunks. If the engine then fails, every query
    /// in flight is dropped.
    pub(crate) fn step(&mut self, count: u8, call: CallBuffers) -> Result<(), Fault> {
        let (Status { next: Next::Step(need), .. } | Status { upkeep: Some(need), .. }) =
            self.status()
        else {
            return Err(Fault::OutOfOrder);
        };
        let mut host = Exchange::new(&self.dictionary, need, count, call)?;
        self.lookup.step(&mut host).inspect_err(|fault| {
            self.frames.clear();
            self.patch.iter_mut().for_each(|patch| patch.clear());
            self.is_broken = *fault != Fault::BadChunk;
        })
    }

    /// Whether it must be dropped, after a step that failed.
    pub(crate) fn is_broken(&self) -> bool {
        self.is_broken
    }

    /// Seals the answers that are ready, as many as the reply has room for.
    pub(crate) fn collect(
        &mut self,
        scratch: &mut [Line],
        sessions: &mut Sessions,
        reply: &mut Vec<u8>,
    ) {
        let value_len = self.value_len();
        while let Some(frame) = self.frames.ready(self.lookup.progress())
            && reply.len() + Records::delivery_len(frame.count, value_len) <= MAX_REPLY_LEN
        {
            let mut records = Records::new(scratch, frame.count, value_len);
            self.lookup.take(&mut records);
            self.patch.iter_mut().for_each(|patch| patch.apply(&mut records));
            self.frames.pop();
            sessions.deliver(frame, FrameType::Answers, &[&[value_len], records.bytes()], reply);
        }
    }

    fn value_len(&self) -> u8 {
        self.header().fields().value_len
    }
}

/// What a client or a provider is told about a dictionary and its engine.
pub(crate) fn describe(
    header: &SignedHeader,
    &EngineChoice { info, device }: &EngineChoice,
    max_queries: usize,
) -> Description {
    Description {
        header: header.bytes().to_vec(),
        engine: info.engine,
        // A client of 0.1.0 would take any engine that says so, and judge no device.
        oblivious: info.is_oblivious && !info.uses_device,
        max_queries: max_queries as u16,
        device,
    }
}
