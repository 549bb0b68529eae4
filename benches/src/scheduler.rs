//! The scheduler of the H-ORAM paper (Liu and others, 2019). It leaks, so it is here to be measured and
//! serves nobody.

use std::collections::{HashSet, VecDeque};

/// The paper's `c`: the accesses to the tree in memory that each cycle makes.
pub const TREE_ACCESSES: usize = 4;

/// The paper's `d`: the waiting requests that it looks at.
const WINDOW: usize = 9;

/// What one cycle does. Dummies pad it to one load and [`TREE_ACCESSES`] accesses.
pub struct Cycle {
    /// The block to load from the disk.
    pub miss: Option<u32>,
    /// The requests that are served, for blocks that earlier cycles loaded.
    pub hits: Vec<u32>,
}

/// Groups requests for blocks into cycles.
#[derive(Default)]
pub struct Scheduler {
    window: VecDeque<u32>,
    /// The blocks that have been loaded since the last shuffle.
    pub cached: HashSet<u32>,
}

impl Scheduler {
    /// `None` once every request has been served.
    pub fn cycle(&mut self, requests: &mut impl Iterator<Item = u32>) -> Option<Cycle> {
        self.window.extend(requests.take(WINDOW - self.window.len()));
        self.window.front()?;
        let mut hits = Vec::new();
        self.window.retain(|block| {
            let is_served = hits.len() < TREE_ACCESSES && self.cached.contains(block);
            hits.extend(is_served.then_some(*block));
            !is_served
        });
        let miss = self.window.iter().copied().find(|block| !self.cached.contains(block));
        self.cached.extend(miss);
        Some(Cycle { miss, hits })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// All cycles look alike, so their number is all that the host sees.
    fn cycles(scheduler: &mut Scheduler, mut requests: impl Iterator<Item = u32>) -> usize {
        std::iter::from_fn(|| scheduler.cycle(&mut requests)).count()
    }

    #[test]
    fn the_number_of_cycles_shows_whether_requests_repeat() {
        assert_eq!(cycles(&mut Scheduler::default(), 0..4000), 4001);
        assert_eq!(cycles(&mut Scheduler::default(), [7; 4000].into_iter()), 1001);
    }

    #[test]
    fn a_host_learns_what_a_victim_asked_by_asking_for_it() {
        let victim = || (0..100).map(|n| n * 7 % 200);
        for guess in 0..200 {
            let mut scheduler = Scheduler::default();
            cycles(&mut scheduler, victim());
            let was_quick = cycles(&mut scheduler, [guess].into_iter()) == 1;
            assert_eq!(was_quick, victim().any(|block| block == guess));
        }
    }
}
