//! Other people's libraries. They get digests in the clear, with no boundary and no channel.

mod plain;
#[cfg(target_arch = "x86_64")]
mod rostl;

use std::time::Duration;

use anyhow::Result;
use circlegame_core::{Digest, Identifier};
use cpu_time::ThreadTime;
pub(crate) use plain::xorf;
#[cfg(target_arch = "x86_64")]
pub(crate) use rostl::rostl;

use crate::workload::Queries;

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn rostl(
    harness: &mut crate::harness::Harness,
    workload: &crate::workload::OnDemand,
) -> Result<()> {
    let table = workload.representation;
    harness.results.notes.push(format!("rostl/{table} was not run: it is built only for x86-64."));
    Ok(())
}

/// Times batches for a peer that takes one query after another, and checks the answers.
fn one_by_one(
    queries: &Queries,
    mut contains: impl FnMut(&Digest) -> bool,
) -> impl FnMut(usize, u64) -> Result<Duration> {
    let (mut next, mut answers) = (0, Vec::new());
    move |batch, times| {
        let numbers = next..next + batch as u64 * times;
        next = numbers.end;
        // Written beforehand, so that no page fault is timed.
        answers.resize(batch * times as usize, true);
        answers.clear();
        let start = ThreadTime::now();
        for run in queries.runs(numbers.clone()) {
            answers.extend(run.iter().map(Identifier::digest).map(&mut contains));
        }
        let time = start.elapsed();
        queries.check(numbers, answers.iter().copied())?;
        Ok(time)
    }
}
