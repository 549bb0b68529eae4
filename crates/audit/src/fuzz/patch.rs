//! The patch file, both as it comes and under a valid signature on a real base. It goes to a trusted
//! application, to a client, and to the provider as the patch before the next.

use std::sync::LazyLock;

use circlegame_core::header::Header;
use circlegame_core::matching::Plan;
use circlegame_core::{Digest, Identifier, Kind, Patch, PatchInfo, Representation};
use circlegame_host::Dictionary;
use circlegame_oblivious::Secret;
use circlegame_provider::PatchBuilder;

use super::dictionary::{serve, sign};
use crate::fixtures::{dictionary, item, key, valued};

static BASES: LazyLock<[Dictionary; 2]> =
    LazyLock::new(|| [dictionary(0..9, 1, 10), valued(0..9, 1, (Representation::Paired, 30), 7)]);

pub(super) fn run(input: &[u8]) {
    Patch::from_bytes(input).ok();
    for base in &*BASES {
        let Ok(mut header) = postcard::from_bytes::<Header>(input) else { return };
        // A build has a random id, so no input could name it.
        header.extensions.insert(0, PatchInfo::new(base.info().header(), 0, 0).to_extension());
        let Some(Ok(patch)) = sign(header, input).map(|bytes| Patch::from_bytes(&bytes)) else {
            return;
        };
        let Ok(patched) = base.clone().with_patch(patch.clone()) else { continue };
        serve(&patched);
        fold(&patch, input);
        for bytes in next(base, "b.example").into_bytes(&[patch], &key()).unwrap_or_default() {
            base.clone().with_patch(Patch::from_bytes(&bytes).unwrap()).unwrap();
        }
    }
}

/// Whatever the shapes, an item whose records are all zeros is clear, and any records can be read.
fn fold(patch: &Patch, input: &[u8]) {
    let Ok(plan) = Plan::new(patch.info()) else { return };
    let mut queries = vec![Digest::default(); plan.queries_per_item()];
    let family =
        plan.expand(&Identifier::recognize("a.b.example/x/y?z", None).unwrap(), &mut queries);
    let mut answer =
        vec![Secret::new(1); 1 + usize::from(patch.info().header().fields().value_len)];
    for bytes in [input, &[0]] {
        let records: Vec<_> =
            bytes.iter().copied().cycle().take(queries.len() * answer.len()).collect();
        plan.fold(family, Secret::slice(&records), &mut answer);
    }
    assert!(Secret::expose_slice(&answer, "the item is made up").iter().all(|byte| *byte == 0));
}

fn next(base: &Dictionary, zone: &str) -> PatchBuilder {
    let mut builder = PatchBuilder::new([base.info().clone()]).unwrap();
    builder.add(&item(1 << 40)).unwrap();
    builder.exclude(&item(0)).unwrap();
    Identifier::parse(Kind::SUBDOMAINS, zone).iter().for_each(|rule| builder.add(rule).unwrap());
    builder
}

pub(super) fn seeds() -> Vec<Vec<u8>> {
    let both = |base, zone| {
        let file = next(base, zone).into_bytes(&[], &key()).unwrap().remove(0);
        let patch = Patch::from_bytes(&file).unwrap();
        [postcard::to_allocvec(patch.info().header().fields()).unwrap(), file]
    };
    BASES.iter().flat_map(|base| ["", "a.example"].map(|zone| both(base, zone))).flatten().collect()
}
