//! Chooses the slow checks of one run.

use std::cmp::Reverse;
use std::fmt;

use super::record::{LastRun, Record};

/// After this, a check runs whatever the budget. Otherwise one that never fits would never run.
const MOST_TIMES_LEFT_OUT: u32 = 4;

pub(super) struct Candidate {
    pub(super) record: Record,
    /// The hash of its inputs now.
    pub(super) inputs: String,
    /// How long it is expected to take.
    pub(super) seconds: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Decision {
    Requested,
    /// To leave it out would turn a failed run into a passing one, with nothing mended.
    FailedBefore,
    Overdue,
    Fits,
    Unchanged,
    /// `times_left_out` counts this run too.
    OverBudget {
        seconds: u64,
        seconds_left: u64,
        times_left_out: u32,
    },
}

/// Returns a decision for each candidate. Those that have waited longest get the budget first.
pub(super) fn decide(candidates: &[Candidate], budget: u64) -> Vec<Decision> {
    let has_failed = |candidate: &Candidate| matches!(candidate.record.last_run, LastRun::Failed);
    let mut queue: Vec<_> = candidates.iter().enumerate().collect();
    queue.sort_by_key(|(_, one)| Reverse((has_failed(one), one.record.times_left_out)));

    let mut decisions = vec![Decision::Unchanged; candidates.len()];
    let mut seconds_left = budget;
    for (place, Candidate { record, inputs, seconds }) in queue {
        decisions[place] = match &record.last_run {
            LastRun::Passed { inputs: passed } if passed == inputs => Decision::Unchanged,
            LastRun::Failed => Decision::FailedBefore,
            _ if *seconds <= seconds_left => Decision::Fits,
            _ if record.times_left_out >= MOST_TIMES_LEFT_OUT => Decision::Overdue,
            _ => Decision::OverBudget {
                seconds: *seconds,
                seconds_left,
                times_left_out: record.times_left_out + 1,
            },
        };
        if decisions[place].runs() {
            seconds_left = seconds_left.saturating_sub(*seconds);
        }
    }
    decisions
}

impl Decision {
    pub(super) fn runs(self) -> bool {
        !matches!(self, Self::Unchanged | Self::OverBudget { .. })
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Requested => write!(f, "--all was given"),
            Self::FailedBefore => write!(f, "its last run did not pass"),
            Self::Overdue => write!(f, "it was left out {MOST_TIMES_LEFT_OUT} times in a row"),
            Self::Fits => write!(f, "it has not passed here with these inputs"),
            Self::Unchanged => write!(f, "it has passed here with these inputs"),
            Self::OverBudget { seconds, seconds_left, times_left_out } => write!(
                f,
                "it takes about {seconds} s and the budget had {seconds_left} s left. It is NOT \
                 CHECKED with these inputs (left out {times_left_out} of at most \
                 {MOST_TIMES_LEFT_OUT} times)"
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Decision::*;
    use super::*;

    fn passed(inputs: &str) -> LastRun {
        LastRun::Passed { inputs: inputs.into() }
    }

    fn candidate(last_run: LastRun, times_left_out: u32, seconds: u64) -> Candidate {
        Candidate { record: Record { last_run, times_left_out }, inputs: "new".into(), seconds }
    }

    #[test]
    fn only_a_pass_with_the_same_inputs_spares_a_check() {
        let candidates =
            [passed("new"), passed("old"), LastRun::Unknown].map(|last| candidate(last, 0, 10));
        assert_eq!(decide(&candidates, 20), [Unchanged, Fits, Fits]);
    }

    #[test]
    fn the_longest_waiting_gets_the_budget_and_a_short_one_takes_the_rest() {
        let candidates = [(0, 60), (2, 70), (0, 30)]
            .map(|(times_left_out, seconds)| candidate(passed("old"), times_left_out, seconds));
        let left_out = OverBudget { seconds: 60, seconds_left: 30, times_left_out: 1 };
        assert_eq!(decide(&candidates, 100), [left_out, Fits, Fits]);
    }

    #[test]
    fn a_check_that_failed_runs_whatever_the_budget_and_uses_it_up() {
        let candidates = [candidate(passed("old"), 1, 5), candidate(LastRun::Failed, 0, 500)];
        let left_out = OverBudget { seconds: 5, seconds_left: 0, times_left_out: 2 };
        assert_eq!(decide(&candidates, 100), [left_out, FailedBefore]);
    }

    #[test]
    fn no_check_starves_when_every_run_changes_every_input() {
        let mut candidates = [10, 80, 80, 900].map(|seconds| candidate(passed("old"), 0, seconds));
        let mut runs = [0; 4];
        for _ in 0..4 * (MOST_TIMES_LEFT_OUT + 1) {
            for (place, decision) in decide(&candidates, 100).into_iter().enumerate() {
                candidates[place].record.times_left_out = match decision {
                    OverBudget { times_left_out, .. } => times_left_out,
                    _ => 0,
                };
                runs[place] += u32::from(decision.runs());
            }
        }
        assert!(runs[..3].iter().all(|runs| *runs > 4), "{runs:?}");
        assert_eq!(runs[3], 4, "the one that never fits runs only when it is overdue");
    }
}
