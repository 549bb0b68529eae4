//! A host and its trusted application, with a client whose time is not counted.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use circlegame_client::session::{Connecting, Session};
use circlegame_client::{Engine, Policy, UnixTime};
use circlegame_host::{Dictionary, Pump};
use circlegame_protocol::message::{Hello, Message};
use circlegame_sim::Sim;
use circlegame_ta::boundary::{Next, Placement, SessionId};
use cpu_time::ThreadTime;

use crate::workload::{Queries, Workload};

/// Queries are numbered from zero, in the order in which they are asked and answered.
pub(crate) struct Rig<'a> {
    pump: Pump,
    id: SessionId,
    session: Session,
    queries: &'a Queries,
    /// Sealed, and not yet admitted.
    frames: VecDeque<(usize, Vec<u8>)>,
    replies: Vec<Vec<u8>>,
    /// The queries of each frame that has no answer yet.
    pending: VecDeque<Range<u64>>,
    asked: u64,
    /// What reading the clock twice adds to a time.
    clock_cost: Duration,
    /// Its times are then by the clock, since a wait takes no CPU time.
    is_on_disk: bool,
}

impl<'a> Rig<'a> {
    pub(crate) fn start(workload: &'a Workload, engine: Engine) -> Result<Self> {
        Self::start_on(&Sim::new(), workload, workload.dictionary.clone(), engine)
    }

    /// With the dictionary in a folder, and an application with this much memory.
    pub(crate) fn on_disk(
        workload: &'a Workload,
        engine: Engine,
        folder: &Path,
        memory: usize,
    ) -> Result<Self> {
        let (sim, dictionary) =
            (Sim::new().memory_budget(memory), workload.dictionary.to_disk(folder)?);
        Ok(Self { is_on_disk: true, ..Self::start_on(&sim, workload, dictionary, engine)? })
    }

    fn start_on(
        sim: &Sim,
        workload: &'a Workload,
        dictionary: Dictionary,
        engine: Engine,
    ) -> Result<Self> {
        let mut pump = Pump::start(sim, dictionary, engine)?;
        let policy = Policy::new(workload.provider.clone()).allow_simulated().allow_paged();
        let (connecting, hello) = Connecting::new(policy);
        let offer = Pump::offer(pump.attestation(), Hello::decode(&hello)?.negotiate()?);
        // Made-up queries need no secret channel, so any entropy will do.
        let (attested, greeting) = connecting.attest(&offer, UnixTime::now(), &[1; _])?;
        let (id, welcome) = pump.open(&hello, &greeting)?;
        let session = attested.finish(welcome, UnixTime::now())?;
        let clock_cost = (0..1000).map(|_| ThreadTime::now().elapsed()).min().unwrap_or_default();
        let (frames, replies, pending, asked) = Default::default();
        let queries = &workload.queries;
        Ok(Self {
            pump,
            id,
            session,
            queries,
            frames,
            replies,
            pending,
            asked,
            clock_cost,
            is_on_disk: false,
        })
    }

    /// The host's time for one batch, from its first sealed query to its last sealed answer.
    pub(crate) fn batch(&mut self, size: usize) -> Result<Duration> {
        self.ask(size as u64)?;
        self.finish()
    }

    /// Seals the next queries, in as few frames as hold them.
    pub(crate) fn ask(&mut self, count: u64) -> Result<()> {
        let most = self.session.max_queries();
        let runs = self.queries.runs(self.asked..self.asked + count);
        for items in runs.flat_map(|run| run.chunks(most)) {
            self.frames.push_back((items.len(), self.session.ask(items, UnixTime::now())?.1));
            self.pending.push_back(self.asked..self.asked + items.len() as u64);
            self.asked += items.len() as u64;
        }
        Ok(())
    }

    /// Admits what fits and advances once, as the server does. Returns the host's time.
    pub(crate) fn step(&mut self) -> Result<Duration> {
        self.timed(Self::turn)
    }

    /// Steps until every query has its answer. Returns the host's time.
    pub(crate) fn finish(&mut self) -> Result<Duration> {
        self.timed(|rig| {
            while !rig.frames.is_empty() || !rig.is_idle() {
                rig.turn()?;
            }
            Ok(())
        })
        .and_then(|time| self.pending.is_empty().then_some(time).context("an answer is missing"))
    }

    pub(crate) fn placement(&self) -> Placement {
        self.pump.placement()
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.pump.status().next == Next::Idle
    }

    pub(crate) fn has_upkeep(&self) -> bool {
        self.pump.status().upkeep.is_some()
    }

    /// The queries that the application would admit now.
    pub(crate) fn room(&self) -> u64 {
        self.pump.status().room.into()
    }

    pub(crate) fn asked(&self) -> u64 {
        self.asked
    }

    pub(crate) fn answered(&self) -> u64 {
        self.pending.front().map_or(self.asked, |numbers| numbers.start)
    }

    /// Times the host's work, and then opens and checks the answers that it gave.
    fn timed(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<Duration> {
        let (clock, start) = (Instant::now(), ThreadTime::now());
        work(self)?;
        let time = start.elapsed().saturating_sub(self.clock_cost);
        let time = if self.is_on_disk { clock.elapsed() } else { time };
        for reply in self.replies.drain(..) {
            let answers = self.session.receive(&reply, UnixTime::now())?.answers?;
            let numbers = self.pending.pop_front().context("a reply has no request")?;
            self.queries.check(numbers, answers.iter().map(|answer| answer.is_listed()))?;
        }
        Ok(time)
    }

    fn turn(&mut self) -> Result<()> {
        loop {
            // An idle application refuses what it has no room for, which ends the run.
            let (room, is_idle) = (self.room() as usize, self.is_idle());
            let fits = |(count, _): &mut (usize, _)| is_idle || *count <= room;
            let Some((_, frame)) = self.frames.pop_front_if(fits) else { break };
            self.replies.extend(self.pump.admit(self.id, &frame)?.map(|(_, reply)| reply.into()));
        }
        self.replies.extend(self.pump.advance()?.map(|(_, reply)| reply.into()));
        Ok(())
    }
}
