//! One worker's part in a reload: it loads a version beside the one in service, a step at a time,
//! and switches between cycles.

use std::sync::mpsc::{self, Sender};

use circlegame_core::Engine;
use circlegame_ta::Fault;

use super::supervisor::Standing;
use crate::{Dictionary, HostError, Pump};

/// It takes the place of any earlier order.
pub(super) struct Order {
    pub(super) dictionary: Dictionary,
    pub(super) goal: Goal,
    /// Hears when the goal is reached or refused. It is dropped if the instance dies, or must wait
    /// for a key before it can serve.
    pub(super) report: Sender<Result<(), Fault>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    Loaded,
    /// In service, and loaded first if need be.
    Serving,
}

pub(super) struct Updater {
    engine: Engine,
    /// `None` until a secret dictionary has had its key, and has been loaded.
    serving: Option<Dictionary>,
    staged: Option<Staged>,
}

struct Staged {
    dictionary: Dictionary,
    is_whole: bool,
    /// Until it is reached.
    goal: Option<(Goal, Sender<Result<(), Fault>>)>,
}

impl Updater {
    pub(super) fn new(serving: Dictionary, engine: Engine) -> Self {
        Self { engine, serving: Some(serving), staged: None }
    }

    /// For a pump that has only staged its first dictionary.
    pub(super) fn locked(dictionary: Dictionary, engine: Engine) -> Self {
        let staged = Staged { dictionary, is_whole: false, goal: Some((Goal::Serving, unheard())) };
        Self { engine, serving: None, staged: Some(staged) }
    }

    pub(super) fn standing(&self, pump: &Pump) -> Standing {
        let awaits_key = self.goal().is_some() && pump.awaits_key();
        // The others have moved on, and clients that saw them would refuse this one's version.
        let is_behind = awaits_key && self.goal() == Some(Goal::Serving);
        Standing { takes_clients: self.serving.is_some() && !is_behind, awaits_key }
    }

    pub(super) fn take(&mut self, order: Order, pump: &mut Pump) -> Result<(), HostError> {
        let Order { dictionary, goal, report } = order;
        if self.serving.as_ref().is_some_and(|serving| is_same(&dictionary, serving)) {
            if self.staged.take().is_some() {
                // The pump lets go of a staged dictionary only for another.
                pump.stage(dictionary, self.engine)?;
            }
            report.send(Ok(())).ok();
            return Ok(());
        }
        let goal = Some((goal, report));
        match &mut self.staged {
            Some(staged) if is_same(&dictionary, &staged.dictionary) => staged.goal = goal,
            _ => {
                let outcome = pump.stage(dictionary.clone(), self.engine);
                self.staged = Some(Staged { dictionary, is_whole: false, goal });
                outcome.or_else(|error| self.give_up(error))?;
            }
        }
        if let Some(Staged { goal: Some((Goal::Serving, report)), .. }) = &mut self.staged
            && pump.awaits_key()
        {
            *report = unheard();
        }
        self.report_if(Goal::Loaded);
        Ok(())
    }

    pub(super) fn is_loading(&self, pump: &Pump) -> bool {
        let is_wanted = |staged: &Staged| !staged.is_whole && staged.goal.is_some();
        self.staged.as_ref().is_some_and(is_wanted) && !pump.awaits_key()
    }

    pub(super) fn load_some(&mut self, pump: &mut Pump) -> Result<(), HostError> {
        if self.is_loading(pump)
            && let Some(staged) = &mut self.staged
        {
            match pump.load_some() {
                Ok(is_whole) => staged.is_whole = is_whole,
                Err(error) => return self.give_up(error),
            }
            self.report_if(Goal::Loaded);
        }
        Ok(())
    }

    /// Whether only the queries in flight hold up a switch.
    pub(super) fn is_due(&self) -> bool {
        matches!(self.staged, Some(Staged { is_whole: true, goal: Some((Goal::Serving, _)), .. }))
    }

    /// No query may be in flight. Any error ends the instance, which may have no dictionary left.
    pub(super) fn switch_if_due(&mut self, pump: &mut Pump) -> Result<(), HostError> {
        if !self.is_due() {
            return Ok(());
        }
        let outcome = pump.switch();
        match &outcome {
            Ok(()) => self.report_if(Goal::Serving),
            Err(HostError::Refused(fault)) => self.report(Err(*fault)),
            Err(_) => {}
        }
        outcome?;
        if let Some(staged) = self.staged.take() {
            self.serving = Some(staged.dictionary);
        }
        Ok(())
    }

    /// A trial load that is refused harms nothing. But an instance that cannot follow the others
    /// into service must not go on with the old version.
    fn give_up(&mut self, error: HostError) -> Result<(), HostError> {
        let HostError::Refused(fault) = error else { return Err(error) };
        let is_trial = self.goal() == Some(Goal::Loaded);
        self.report(Err(fault));
        if is_trial { Ok(()) } else { Err(error) }
    }

    fn goal(&self) -> Option<Goal> {
        Some(self.staged.as_ref()?.goal.as_ref()?.0)
    }

    fn report_if(&mut self, reached: Goal) {
        if self.goal() == Some(reached) && self.staged.as_ref().is_some_and(|s| s.is_whole) {
            self.report(Ok(()));
        }
    }

    fn report(&mut self, outcome: Result<(), Fault>) {
        if let Some((_, report)) = self.staged.as_mut().and_then(|staged| staged.goal.take()) {
            report.send(outcome).ok();
        }
    }
}

fn unheard() -> Sender<Result<(), Fault>> {
    mpsc::channel().0
}

fn is_same(one: &Dictionary, other: &Dictionary) -> bool {
    super::reload::is_same(one.info(), other.info())
}
