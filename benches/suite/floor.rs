//! The least that a cycle can cost: the paper's Table I.

use std::hint::black_box;

use anyhow::{Context, Result};
use bytemuck::Zeroable;
use circlegame_benches::Floor;
use circlegame_host::{Link, MAX_CALL_LEN};
use circlegame_oblivious::Line;
use circlegame_protocol::channel::noise_nonce;
use circlegame_sim::Sim;
use circlegame_ta::boundary::{Call, SessionId};
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, UnboundKey};

use crate::harness::{Harness, repeat};
use crate::workload::OnDemand;

const PAGE_LEN: usize = 4096;

pub(crate) fn run(harness: &mut Harness, workload: &OnDemand) -> Result<()> {
    time(harness, workload, "calls-only", |_, _| ())?;
    time(harness, workload, "one-read-a-page", |bytes, _| {
        black_box(bytes.iter().step_by(PAGE_LEN).fold(0, |sum, byte| sum ^ byte));
    })?;
    time(harness, workload, "every-byte", |bytes, _| {
        black_box(bytemuck::cast_slice(bytes).iter().fold(0, |sum, word: &u64| sum ^ word));
    })?;

    let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &[0; 16]).ok().context("no AES")?);
    let mut scratch = vec![Line::zeroed(); MAX_CALL_LEN / size_of::<Line>()];
    time(harness, workload, "copy-and-aes-gcm", |bytes, chunk_len| {
        for chunk in bytes.chunks(chunk_len) {
            let copy = &mut bytemuck::cast_slice_mut(&mut scratch)[..chunk.len()];
            copy.copy_from_slice(chunk);
            black_box(key.seal_in_place_separate_tag(noise_nonce(0), Aad::empty(), copy).ok());
        }
    })
}

/// Times a cycle of calls that do nothing. `read` takes each call's bytes, and a chunk's length.
fn time(
    harness: &mut Harness,
    workload: &OnDemand,
    pattern: &str,
    mut read: impl FnMut(&[u8], usize),
) -> Result<()> {
    let id = format!("floor/{pattern}");
    if !harness.wants(&id) {
        return Ok(());
    }
    let workload = workload.get()?;
    let body: &[u8] = bytemuck::cast_slice(workload.dictionary.body());
    let chunk_len = workload.encoding.layout().chunk_len as usize;
    let mut link = Link::start(&Sim::new())?;
    let mut cycle = || {
        for bytes in black_box(body).chunks(MAX_CALL_LEN / chunk_len * chunk_len) {
            // The cheapest call there is: it names a session that does not exist.
            black_box(link.call(Call::Close(SessionId(0)), [&[], &[]]).is_ok());
            read(bytes, chunk_len);
        }
        Ok(())
    };
    let time = harness.measure(&id, |times| repeat(times, &mut cycle))?;
    harness.results.floors.push(Floor { pattern: pattern.into(), time });
    Ok(())
}
