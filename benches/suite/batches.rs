//! Batch time against batch size: the paper's Figures 6 and 7.

use std::time::Duration;

use anyhow::Result;
use circlegame_benches::{Curve, HEADLINE_BATCH, Point, Scheme};

use crate::harness::Harness;

/// The batch sizes that the filter picks for a scheme.
pub(crate) struct BatchSizes {
    scheme: Scheme,
    sizes: Vec<usize>,
}

impl BatchSizes {
    /// `None` if it picks none.
    pub(crate) fn new(harness: &Harness, scheme: &Scheme) -> Option<Self> {
        let mut sizes = harness.settings.batches.to_vec();
        sizes.retain(|size| harness.wants(&id(scheme, *size)));
        (!sizes.is_empty()).then(|| Self { scheme: scheme.clone(), sizes })
    }

    /// `run` takes a batch size and a number of batches, and returns their time.
    pub(crate) fn run(
        self,
        harness: &mut Harness,
        mut run: impl FnMut(usize, u64) -> Result<Duration>,
    ) -> Result<()> {
        let Self { scheme, sizes } = self;
        let mut points = Vec::new();
        for batch in sizes {
            // The paper's own scheme is the baseline of the headline, however long that takes.
            let is_owed = scheme == Scheme::new("cuckoo", "paged") && batch <= HEADLINE_BATCH;
            if !is_owed && forecast(&points, batch) > harness.settings.longest_batch.as_secs_f64() {
                println!("{}: not run, since it would take too long\n", id(&scheme, batch));
                break;
            }
            let time = harness.measure(&id(&scheme, batch), |times| run(batch, times))?;
            points.push(Point { batch, time });
        }
        harness.results.batches.push(Curve { scheme, points });
        Ok(())
    }
}

fn id(scheme: &Scheme, batch: usize) -> String {
    format!("batch/{scheme}/{batch}")
}

/// Extends the line through the last two points. It decides what is run, and is never reported.
fn forecast(points: &[Point], batch: usize) -> f64 {
    let [.., before, last] = points else { return 0.0 };
    let slope = (last.time.least - before.time.least) / (last.batch - before.batch) as f64;
    last.time.least + slope * (batch - last.batch) as f64
}
