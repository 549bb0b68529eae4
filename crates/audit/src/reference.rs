//! The right answers, by plain look-ups that follow `docs/format.md`.

use std::borrow::Cow;

use circlegame_core::encoding::{Encoding, Probed};
use circlegame_core::hashing::{Key, QueryKey};
use circlegame_core::patch::{PatchTable, State};
use circlegame_core::{Digest, Identifier};
use circlegame_host::Dictionary;
use circlegame_oblivious::reference::vartime_get;
use circlegame_oblivious::{Line, Secret};

use crate::fixtures::{chunk_key, encoding};

const PUBLIC: &str = "the questions are made up";

/// For each identifier that is listed, its value. That is empty in a dictionary without values.
pub fn look_up(dictionary: &Dictionary, identifiers: &[Identifier]) -> Vec<Option<Vec<u8>>> {
    let (encoding, mut body) = (encoding(dictionary), Cow::from(dictionary.body()));
    let key = dictionary.base().is_secret().then(|| chunk_key(dictionary));
    if let Some(key) = &key {
        key.apply_to_body(encoding.layout(), bytemuck::cast_slice_mut(body.to_mut()));
    }
    let patch = dictionary.patch().map(|patch| {
        let (header, mut body) = (patch.info().header().fields(), patch.body().to_vec());
        key.iter().for_each(|key| {
            key.for_patch(&header.build_id).apply_to_body(header.layout, &mut body)
        });
        (PatchTable::from_header(header).unwrap(), body)
    });

    let width = dictionary.info().values().map_or(0, |values| values.width().into());
    let digests = identifiers.iter().map(Identifier::digest);
    let answer = |(digest, is_in_base): (_, bool)| {
        let change = patch.as_ref().and_then(|(table, body)| change(table, body, digest));
        let stands = |record: &Vec<u8>| record[0] & State::REPLACES != 0 || !is_in_base;
        match (change.filter(stands), &encoding) {
            (Some(record), _) => {
                (record[0] & State::LISTED != 0).then(|| record[1..][..width].to_vec())
            }
            (None, Encoding::Probed(table)) if is_in_base => {
                Some(value(table, &body, encoding.spreader().key(digest), width))
            }
            (None, _) => is_in_base.then(Vec::new),
        }
    };
    digests.clone().zip(encoding.vartime_contains(&body, digests)).map(answer).collect()
}

/// The bits that any slot with the key's fingerprint has set.
fn value(table: &Probed, body: &[Line], key: Key, width: usize) -> Vec<u8> {
    let (grid, mut value) = (table.grid(), vec![0; width]);
    let bits = grid.region().width.bits() as usize;
    for (probe, region) in table.probes().enumerate() {
        let slot = |level: usize| {
            let lines = &body[(region * grid.depth() + level) * grid.region().lines()..];
            vartime_get(lines, grid.region().width, table.vartime_position(key, probe))
        };
        for bit in (0..8 * width).filter(|_| slot(0) == table.vartime_sought(key, region)) {
            value[bit / 8] |= ((slot(1 + bit / bits) >> (bit % bits) & 1) as u8) << (bit % 8);
        }
    }
    value
}

/// The record that the patch has for a digest.
fn change(table: &PatchTable, body: &[u8], digest: &Digest) -> Option<Vec<u8>> {
    let key = QueryKey::from(table.spreader().key(digest));
    let mut regions =
        body.chunks(table.layout().region_len as usize).map(|it| it.as_chunks::<4>().0);
    let displacement = regions.next()?[table.bucket(key).expose(PUBLIC) as usize];
    let slot = table.slot(key, Secret::new(u32::from_le_bytes(displacement))).expose(PUBLIC);
    let words: Vec<u8> = regions.flat_map(|region| region[slot as usize]).collect();
    words.strip_prefix(digest).map(Vec::from)
}
