//! A dictionary on its way into service. It gets its key if it is secret, its chunks are tagged and
//! verified, and then its engine gets ready.

use alloc::boxed::Box;
use alloc::vec::Vec;

use circlegame_core::Engine;
use circlegame_core::encoding::Encoding;
use circlegame_core::header::{DictionaryError, SignedHeader};
use circlegame_protocol::message::Description;

use crate::boundary::{LoadNext, Residence, SessionId};
use crate::engines::{self, EngineChoice, EngineSetup, Loader};
use crate::exchange::{CallBuffers, Exchange, Tagger, VerifiedDictionary};
use crate::release::KeyChannels;
use crate::service::describe;
use crate::{ChannelKey, Fault, Kernel, Tee};

pub(crate) enum PendingLoad {
    Tagging(Box<Tagging>),
    Filling(Box<Filling>),
}

impl PendingLoad {
    pub(crate) fn next(&self) -> LoadNext {
        match self {
            Self::Tagging(load) if load.tagger.is_locked() => LoadNext::Key,
            Self::Tagging(load) => LoadNext::Tag(load.tagger.next_run()),
            Self::Filling(load) => load.loader.need().map_or(LoadNext::Switch, LoadNext::Fill),
        }
    }

    pub(crate) fn header(&self) -> &SignedHeader {
        match self {
            Self::Tagging(load) => load.tagger.header(),
            Self::Filling(load) => load.dictionary.header(),
        }
    }

    /// The load, if its engine is ready. Half of a dictionary would read as clear.
    pub(crate) fn into_ready(self) -> Result<Box<Filling>, Fault> {
        match self {
            Self::Tagging(_) => Err(DictionaryError::Cut.into()),
            Self::Filling(load) if load.loader.need().is_some() => Err(Fault::OutOfOrder),
            Self::Filling(load) => Ok(load),
        }
    }
}

/// A load whose chunks have not all been tagged.
pub(crate) struct Tagging {
    pub(crate) tagger: Tagger,
    engine: EngineChoice,
    encoding: Encoding,
    residence: Residence,
    /// While a secret dictionary waits for its key.
    channels: Option<KeyChannels>,
}

// The methods with large stack frames stay out of line, so that a handshake, which needs the most
// stack, does not run on top of them.
impl Tagging {
    /// Checks the header's signature, and that the engine may serve such a dictionary.
    #[inline(never)]
    pub(crate) fn start(
        header: &[u8],
        engine: Engine,
        residence: Residence,
        attached: Option<ChannelKey>,
        tee: &mut dyn Tee,
    ) -> Result<Box<Self>, Fault> {
        let info = engine.info().ok_or(Fault::UnknownEngine(engine))?;
        let header = SignedHeader::parse(header)?;
        let encoding = Encoding::from_header(header.fields())?;
        let is_secret = header.fields().is_secret();
        if is_secret && !info.is_oblivious {
            return Err(Fault::Exposed(engine));
        }
        if header.fields().value_len > 0 && !info.gives_values {
            return Err(Fault::NoValues(engine));
        }
        if !info.representations.contains(&encoding.representation()) {
            return Err(Fault::Mismatch(engine, encoding.representation()));
        }
        let device = info.uses_device.then(|| attached.ok_or(Fault::NoDevice(engine)));
        let engine = EngineChoice { info, device: device.transpose()? };
        let tagger = Tagger::new(header, tee)?;
        let channels = is_secret.then(KeyChannels::default);
        Ok(Box::new(Self { tagger, engine, encoding, residence, channels }))
    }

    /// What the provider is told, and where its channel goes, if the key is still to come. It is
    /// shown the patch, if there is one, since that may have renewed the dictionary.
    pub(crate) fn awaiting_key(
        &mut self,
        patch: Option<&SignedHeader>,
    ) -> Result<(Description, &mut KeyChannels), Fault> {
        let channels = self.channels.as_mut().ok_or(Fault::OutOfOrder)?;
        Ok((describe(patch.unwrap_or(self.tagger.header()), &self.engine, 0), channels))
    }

    /// Takes the private copy of the frame that has the key. After an error it goes on waiting.
    pub(crate) fn unlock(
        &mut self,
        channel: SessionId,
        frame: &mut [u8],
        patch: Option<&SignedHeader>,
        reply: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let channels = self.channels.as_mut().ok_or(Fault::OutOfOrder)?;
        let headers = [self.tagger.header(), patch.unwrap_or(self.tagger.header())];
        self.tagger.unlock(channels.take(channel, frame, headers, reply)?);
        self.channels = None;
        Ok(())
    }

    /// After the last chunk, verifies the dictionary and starts its engine. Of the engine's
    /// `memory`, the one in service holds `taken`.
    #[inline(never)]
    pub(crate) fn finish(
        self: Box<Self>,
        kernel: Kernel,
        memory: usize,
        taken: usize,
        tee: &mut dyn Tee,
    ) -> Result<Box<Filling>, Fault> {
        let Self { tagger, engine, encoding, residence, .. } = *self;
        let dictionary = tagger.verify()?;
        let layout = dictionary.header().fields().layout;
        let (free, may_reside) = (memory - taken, residence == Residence::IfItFits);
        let setup = EngineSetup {
            engine: engine.info.engine,
            device: engine.device,
            encoding,
            layout,
            kernel,
            memory,
            free,
            may_reside,
        };
        Ok(Box::new(Filling { dictionary, engine, loader: engines::start(&setup, tee)? }))
    }
}

/// A load whose dictionary is verified, and whose engine is getting ready.
pub(crate) struct Filling {
    pub(crate) dictionary: VerifiedDictionary,
    pub(crate) engine: EngineChoice,
    pub(crate) loader: Box<dyn Loader>,
}

impl Filling {
    /// Gives the engine what it needs, with `count` chunks. After an error it must be dropped.
    pub(crate) fn step(&mut self, count: u8, call: CallBuffers) -> Result<(), Fault> {
        let need = self.loader.need().ok_or(Fault::OutOfOrder)?;
        self.loader.step(&mut Exchange::new(&self.dictionary, need, count, call)?)
    }
}
