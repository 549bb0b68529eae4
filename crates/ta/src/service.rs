//! A verified dictionary in service, under any engine.
//!
//! It is replaced only while no query is in flight, so a query meets one dictionary and one engine
//! from its admission to its answer.

use alloc::boxed::Box;
use alloc::vec::Vec;

use circlegame_core::Engine;
use circlegame_oblivious::{Line, classify, wipe};
use circlegame_protocol::channel::Channel;
use circlegame_protocol::frame::{FrameType, MAX_QUERIES, Target};
use circlegame_protocol::message::{Description, Message};

use crate::boundary::{Fault, LABEL_LEN, MAX_REPLY_LEN, Status};
use crate::carousel::Carousel;
use crate::load::Keyed;
use crate::oram::Lookups;
use crate::sessions::Sessions;
use crate::tickets::Ticket;

/// What clients are told to put in a frame for `oram-paper`. Other clients wait for a whole frame,
/// and a full one would take that engine seconds.
const MAX_PAPER_QUERIES: usize = 256;

pub(crate) enum Service {
    Carousel(Box<Carousel>),
    Oram(Box<Lookups>),
}

macro_rules! any {
    ($service:expr, $engine:ident => $body:expr) => {
        match $service {
            Service::Carousel($engine) => $body,
            Service::Oram($engine) => $body,
        }
    };
}

impl Service {
    pub(crate) fn description(&self) -> Description {
        let Keyed { header, engine, .. } = self.dictionary();
        let most = if *engine == Engine::ORAM_PAPER { MAX_PAPER_QUERIES } else { MAX_QUERIES };
        Description {
            header: header.bytes().to_vec(),
            engine: *engine,
            oblivious: match self {
                Self::Carousel(carousel) => carousel.is_oblivious(),
                Self::Oram(_) => true,
            },
            max_queries: self.capacity().min(most) as u16,
        }
    }

    /// The most queries in flight at once.
    pub(crate) fn capacity(&self) -> usize {
        any!(self, engine => engine.capacity())
    }

    pub(crate) fn status(&self) -> Status {
        any!(self, engine => engine.status())
    }

    /// Takes a decrypted frame of queries, or tells its client that the dictionary has changed.
    pub(crate) fn admit(
        &mut self,
        ticket: Ticket,
        plaintext: &mut [u8],
        sessions: &mut Sessions,
        reply: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        classify(&mut plaintext[Target::LEN..]);
        let Keyed { header, engine, .. } = self.dictionary();
        let Some(digests) = (Target { header: *header.digest(), engine: *engine }).strip(plaintext)
        else {
            let description = self.description().encode();
            sessions.deliver(ticket, FrameType::Changed, &[&description], reply);
            return Ok(());
        };
        if ticket.count > self.status().room as usize {
            return Err(Fault::Full);
        }
        any!(self, engine => engine.admit(ticket, digests));
        Ok(())
    }

    /// Seals the answers that are due, as many as the reply has room for.
    pub(crate) fn collect(
        &mut self,
        scratch: &mut [Line],
        sessions: &mut Sessions,
        reply: &mut Vec<u8>,
    ) {
        while let Some(ticket) = any!(self, engine => engine.due()) {
            if reply.len() + LABEL_LEN + Channel::frame_len(1 + ticket.count) > MAX_REPLY_LEN {
                return;
            }
            let verdicts = &mut bytemuck::cast_slice_mut(scratch)[..ticket.count];
            any!(self, engine => engine.answer(verdicts));
            let parts =
                [&[self.dictionary().header.fields().value_len], bytemuck::cast_slice(verdicts)];
            sessions.deliver(ticket, FrameType::Answers, &parts, reply);
            wipe(verdicts);
        }
    }

    fn dictionary(&self) -> &Keyed {
        any!(self, engine => engine.dictionary())
    }
}
