//! How `query`, `scan` and `password` ask.
//!
//! A server sees when its client connects, sends and leaves. So each command reads all of its input
//! before it connects, and drops its [`Asker`] before it prints.

use anyhow::Result;
use circlegame::{Answer, ClientBuilder, DictionaryInfo, Identifier, Item, Kind, Purpose};

use super::finding::Finding;
use super::output::report;
use crate::target::{self, Target};

pub(crate) struct Asker<'a> {
    args: &'a target::Args,
    state: AskerState,
}

enum AskerState {
    /// A server that has not heard from us yet.
    Waiting(Box<ClientBuilder>),
    Open(Target),
    /// The cause has been reported. Every input still gets its line, as an error.
    Failed,
}

impl<'a> Asker<'a> {
    /// Checks the settings, and opens a dictionary in this process. It connects to no server.
    pub(crate) fn new(args: &'a target::Args) -> Self {
        let state = args.client().and_then(|settings| match settings {
            Some(settings) => Ok(AskerState::Waiting(settings.into())),
            None => Target::start(args).map(AskerState::Open),
        });
        Self { args, state: state.map_err(report).unwrap_or(AskerState::Failed) }
    }

    pub(crate) fn is_waiting(&self) -> bool {
        matches!(self.state, AskerState::Waiting(_))
    }

    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.state, AskerState::Failed)
    }

    pub(crate) fn connect(&mut self) {
        if let AskerState::Waiting(settings) = &self.state {
            match Target::connect(self.args, ClientBuilder::clone(settings)) {
                Ok(target) => self.state = AskerState::Open(target),
                Err(error) => self.fail(error),
            }
        }
    }

    pub(crate) fn fail(&mut self, error: anyhow::Error) {
        report(error);
        self.state = AskerState::Failed;
    }

    pub(crate) fn dictionary(&self) -> Option<DictionaryInfo> {
        if let AskerState::Open(target) = &self.state { Some(target.dictionary()) } else { None }
    }

    /// The kinds by which an open target lists such items. If there is none, it has failed.
    pub(crate) fn require(&mut self, purpose: Purpose) -> Option<Vec<Kind>> {
        Item::kinds(purpose, &self.dictionary()?).map_err(|error| self.fail(error.into())).ok()
    }

    /// A finding for each item.
    pub(crate) fn check(&mut self, items: &[Item]) -> Vec<Finding> {
        match self.with_target(|target| target.check_all(items)) {
            Some(answers) => findings(answers),
            None => vec![Finding::ERROR; items.len()],
        }
    }

    /// A finding for each identifier, or `None` if the target no longer has this dictionary's kinds.
    pub(crate) fn query_for(
        &mut self,
        dictionary: &DictionaryInfo,
        identifiers: &[Identifier],
    ) -> Option<Vec<Finding>> {
        match self.with_target(|target| target.query_all_for(dictionary, identifiers)) {
            Some(answers) => answers.map(findings),
            None => Some(vec![Finding::ERROR; identifiers.len()]),
        }
    }

    fn with_target<T>(&mut self, ask: impl FnOnce(&mut Target) -> Result<T>) -> Option<T> {
        let AskerState::Open(target) = &mut self.state else { return None };
        ask(target).map_err(|error| self.fail(error)).ok()
    }
}

fn findings(answers: Vec<Answer>) -> Vec<Finding> {
    answers.iter().map(Finding::new).collect()
}
