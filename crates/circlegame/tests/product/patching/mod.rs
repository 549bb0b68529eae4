//! Patches, which add, remove and renew without a new build.

mod answers;
mod command;
mod files;
mod serving;

use circlegame::{Dictionary, Patch, PatchBuilder};

use crate::support::key;

/// The next version of a dictionary or of its shards, with the changes that `edit` makes.
pub(crate) fn patched(
    shards: &[Dictionary],
    edit: impl FnOnce(&mut PatchBuilder),
) -> Vec<Dictionary> {
    let mut builder = PatchBuilder::new(shards.iter().map(|shard| shard.base().clone())).unwrap();
    edit(&mut builder);
    let earlier: Vec<_> = shards.iter().filter_map(Dictionary::patch).cloned().collect();
    let files = builder.into_bytes(&earlier, &key()).unwrap();
    let patches = files.iter().map(|bytes| Patch::from_bytes(bytes).unwrap());
    shards
        .iter()
        .zip(patches)
        .map(|(shard, patch)| shard.clone().with_patch(patch).unwrap())
        .collect()
}
