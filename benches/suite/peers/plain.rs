//! `xorf`: the limit without privacy.

use anyhow::{Result, anyhow};
use circlegame_benches::{Scheme, Size};
use circlegame_core::Digest;
use xorf::{BinaryFuse16, Filter};

use super::one_by_one;
use crate::batches::BatchSizes;
use crate::harness::{Harness, prepare};
use crate::workload::{Queries, item};

pub(crate) fn xorf(harness: &mut Harness) -> Result<()> {
    let scheme = Scheme::new("fuse16", "xorf");
    let Some(plan) = BatchSizes::new(harness, &scheme) else { return Ok(()) };
    // The 8-bit filter would break a promise of 2^-10.
    let filter = prepare("Building xorf's filter", || {
        let keys: Vec<_> = (0..harness.settings.entries).map(|n| key(item(n).digest())).collect();
        BinaryFuse16::try_from(&keys).map_err(|error| anyhow!(error))
    })?;
    let contains = |digest: &Digest| filter.contains(&key(digest));
    let queries = Queries::new(&harness.settings, |items| {
        items.iter().map(|item| contains(item.digest())).collect()
    })?;
    let bytes = size_of_val(&*filter.fingerprints) as u64;
    harness.results.sizes.push(Size { representation: scheme.to_string(), bytes });
    plan.run(harness, one_by_one(&queries, contains))
}

fn key(digest: &Digest) -> u64 {
    bytemuck::pod_read_unaligned(&digest[..8])
}
