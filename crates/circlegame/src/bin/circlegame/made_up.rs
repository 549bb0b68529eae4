//! The made-up list of `demo` and `bench`.

use anyhow::Result;
use circlegame::{
    Builder, Dictionary, Identifier, Patch, PatchBuilder, Progress, SecretKey, Values,
};

use crate::terminal;

/// Item number `n`.
pub(crate) fn item(n: u64) -> Identifier {
    Identifier::sha256(&bytemuck::cast([n, 0, 0, 0]))
}

/// The value of that item, which is from its digest.
pub(crate) fn value(item: &Identifier, width: u8) -> Vec<u8> {
    item.digest().iter().copied().cycle().take(width.into()).collect()
}

/// A dictionary of the first `entries` items, with values if `width` is not zero.
pub(crate) fn dictionary(
    builder: Builder,
    entries: u64,
    width: u8,
    key: &SecretKey,
) -> Result<Dictionary> {
    let bar = terminal::spinner("Making up entries");
    let mut builder = if width > 0 { builder.values(Values::bytes(width)) } else { builder };
    for item in (0..entries).map(item) {
        builder.add_with(&item, None, (width > 0).then_some(&value(&item, width)[..]))?;
    }
    let progress = move |now: Progress| {
        terminal::advance(&bar, "Placing entries", now.placed, now.entries);
    };
    Ok(Dictionary::from_bytes(&builder.on_progress(progress).into_bytes(key)?)?)
}

/// A dictionary with no values, under a patch that adds the `count` items after its own.
pub(crate) fn patched(base: &Dictionary, count: u64, key: &SecretKey) -> Result<Dictionary> {
    let (mut builder, first) = (PatchBuilder::new([base.info().clone()])?, base.info().entries());
    (first..first + count).try_for_each(|n| builder.add(&item(n)))?;
    Ok(base.clone().with_patch(Patch::from_bytes(&builder.into_bytes(&[], key)?[0])?)?)
}
