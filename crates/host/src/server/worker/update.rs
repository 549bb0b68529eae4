//! One instance's part in a reload: it loads a version beside the one in service, a step at a time,
//! and switches between cycles.

use std::sync::mpsc::Sender;

use circlegame_core::{DictionaryInfo, Engine};
use circlegame_ta::boundary::Placement;

use super::command::{Readiness, UpdateGoal, UpdateOutcome, UpdateRequest};
use crate::server::retained::RetainedDictionary;
use crate::{HostError, Pump, ReloadError};

pub(super) struct Updater {
    engine: Engine,
    /// `None` until a secret dictionary has had its key, and has been loaded.
    serving: Option<RetainedDictionary>,
    next: Option<NextVersion>,
}

/// The dictionary that the pump has staged.
struct NextVersion {
    dictionary: RetainedDictionary,
    is_loaded: bool,
    /// `None` once the goal has been reached or refused.
    goal: Option<UpdateGoal>,
    /// The reload that waits for that, if one does.
    outcome: Option<Sender<UpdateOutcome>>,
}

impl Updater {
    /// For a pump that has staged its first dictionary. It loads and serves that now, unless it
    /// must wait for a key.
    pub(super) fn start(
        pump: &mut Pump,
        dictionary: RetainedDictionary,
        engine: Engine,
    ) -> Result<Self, HostError> {
        if pump.awaits_key() {
            let goal = Some(UpdateGoal::Serving);
            let next = NextVersion { dictionary, is_loaded: false, goal, outcome: None };
            return Ok(Self { engine, serving: None, next: Some(next) });
        }
        pump.finish_load()?;
        log_placement(Placement::default(), pump, engine);
        Ok(Self { engine, serving: Some(dictionary), next: None })
    }

    pub(super) fn readiness(&self, pump: &Pump) -> Readiness {
        let awaits_key = self.goal().is_some() && pump.awaits_key();
        // The other workers have switched, and clients that saw them would refuse the old version.
        let is_behind = awaits_key && self.goal() == Some(UpdateGoal::Serving);
        Readiness {
            takes_clients: self.serving.is_some() && !is_behind,
            awaits_key,
            placement: pump.placement(),
        }
    }

    pub(super) fn accept(
        &mut self,
        request: UpdateRequest,
        pump: &mut Pump,
    ) -> Result<(), HostError> {
        let UpdateRequest { dictionary, goal, outcome } = request;
        let is_requested =
            |other: &RetainedDictionary| is_same_build(dictionary.info(), other.info());
        if self.serving.as_ref().is_some_and(is_requested) {
            if self.next.take().is_some() {
                pump.abandon()?;
            }
            outcome.send(Ok(())).ok();
            return Ok(());
        }
        let staged = self.next.take().filter(|next| is_requested(&next.dictionary));
        let is_loaded = staged.as_ref().is_some_and(|next| next.is_loaded);
        let (dictionary, staging) = match staged {
            Some(next) => (next.dictionary, Ok(())),
            None => {
                let has_base =
                    |old: &RetainedDictionary| is_same_build(old.base(), dictionary.base());
                let staging = match dictionary.patch().filter(|_| self.serving.iter().any(has_base))
                {
                    Some(patch) => pump.stage_patch(patch.clone()),
                    None => pump.stage(dictionary.open(), self.engine),
                };
                (dictionary, staging)
            }
        };
        // A switch must not wait for the key of a worker that restarted after the others got it.
        let outcome = Some(outcome).filter(|_| goal == UpdateGoal::Loaded || !pump.awaits_key());
        self.next = Some(NextVersion { dictionary, is_loaded, goal: Some(goal), outcome });
        staging.or_else(|error| self.fail(error))?;
        self.finish_if_loaded();
        Ok(())
    }

    pub(super) fn is_loading(&self, pump: &Pump) -> bool {
        let is_wanted = |next: &NextVersion| !next.is_loaded && next.goal.is_some();
        self.next.as_ref().is_some_and(is_wanted) && !pump.awaits_key()
    }

    pub(super) fn load_some(&mut self, pump: &mut Pump) -> Result<(), HostError> {
        if self.is_loading(pump)
            && let Some(next) = &mut self.next
        {
            match pump.load_some() {
                Ok(is_loaded) => next.is_loaded = is_loaded,
                Err(error) => return self.fail(error),
            }
            self.finish_if_loaded();
        }
        Ok(())
    }

    /// Whether only the queries in flight hold up a switch.
    pub(super) fn is_switch_due(&self) -> bool {
        self.is_loaded_for(UpdateGoal::Serving)
    }

    /// No query may be in flight. Any error ends the instance, which may have no dictionary left.
    pub(super) fn switch_if_due(&mut self, pump: &mut Pump) -> Result<(), HostError> {
        if self.is_switch_due() {
            let before = pump.placement();
            pump.switch().or_else(|error| self.fail(error))?;
            log_placement(before, pump, self.engine);
            self.finish(Ok(()));
            self.serving = self.next.take().map(|next| next.dictionary);
        }
        Ok(())
    }

    /// A refusal harms nothing while the workers only load. But an instance that cannot follow the
    /// others into service must not go on with the old version.
    fn fail(&mut self, error: HostError) -> Result<(), HostError> {
        let refusal = match &error {
            HostError::Refused(fault) => ReloadError::Refused(*fault),
            HostError::Scratch(error) => ReloadError::Scratch(error.to_string()),
            _ => return Err(error),
        };
        let is_harmless = self.goal() == Some(UpdateGoal::Loaded);
        self.finish(Err(refusal));
        if is_harmless { Ok(()) } else { Err(error) }
    }

    fn finish_if_loaded(&mut self) {
        if self.is_loaded_for(UpdateGoal::Loaded) {
            self.finish(Ok(()));
        }
    }

    fn finish(&mut self, outcome: UpdateOutcome) {
        let Some(next) = &mut self.next else { return };
        next.goal = None;
        if let Some(reload) = next.outcome.take() {
            reload.send(outcome).ok();
        }
    }

    fn is_loaded_for(&self, goal: UpdateGoal) -> bool {
        self.next.as_ref().is_some_and(|next| next.is_loaded && next.goal == Some(goal))
    }

    fn goal(&self) -> Option<UpdateGoal> {
        self.next.as_ref()?.goal
    }
}

/// A dictionary that has outgrown the application's memory is slower, so the operator must hear.
fn log_placement(before: Placement, pump: &Pump, engine: Engine) {
    const REMEDY: &str = "give the trusted application more memory";
    let Placement { memory, is_resident, oram_batch, epoch } = pump.placement();
    tracing::debug!(resident = is_resident, oram_batch, epoch, memory, "loaded the dictionary");
    if before.is_resident && !is_resident {
        tracing::warn!("the dictionary no longer fits inside, so cycles are slower: {REMEDY}");
    }
    if engine == Engine::AUTO && oram_batch.is_none() {
        tracing::warn!("no ORAM fits inside, so even one query waits for a scan: {REMEDY}");
    }
}

pub(crate) fn is_same_build(one: &DictionaryInfo, other: &DictionaryInfo) -> bool {
    one.header().digest() == other.header().digest()
}
