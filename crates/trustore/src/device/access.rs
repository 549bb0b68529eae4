//! One access. A read, a write and a refusal run the same instructions.

use core::hint::black_box;
use core::ops::{BitAnd, BitXor};

use super::objects::Objects;
use crate::wire::{Head, RECORD_HEAD_WORDS, WRITE_BIT, kind, outcome};

/// Leaves in `data` what the memory held, or zeros after a refusal. Returns the outcome.
#[inline(always)]
pub(super) fn run(
    memory: &mut [u32],
    objects: &Objects,
    Head { kind, channel, width, .. }: Head,
    [first, position]: [u32; RECORD_HEAD_WORDS],
    data: &mut [u32],
) -> u32 {
    let (id, is_by_element) = (first & !(1 << WRITE_BIT), kind == kind::ELEMENTS);
    let object = objects.entry(id);
    let offset = u64::from(position) * u64::from(if is_by_element { width } else { 1 });
    let is_within = offset + u64::from(width) <= u64::from(object.len);
    let allowed = mask((object.id == id) & (object.owner == channel) & is_within);
    let writing = allowed & mask(first >> WRITE_BIT == 1);
    let start = (object.start.wrapping_add(offset as u32) & allowed) as usize;
    if is_by_element {
        exchange(&mut memory[start / 4..], data, allowed, writing);
    } else {
        let (memory, data) = (bytemuck::cast_slice_mut(memory), bytemuck::cast_slice_mut(data));
        exchange(&mut memory[start..], &mut data[..width as usize], allowed as u8, writing as u8);
    }
    outcome::REFUSED & !allowed
}

#[inline(always)]
fn mask(truth: bool) -> u32 {
    black_box(u32::from(truth).wrapping_neg())
}

#[inline(always)]
fn exchange<T>(memory: &mut [T], data: &mut [T], allowed: T, writing: T)
where
    T: Copy + BitAnd<Output = T> + BitXor<Output = T>,
{
    for (stored, given) in memory[..data.len()].iter_mut().zip(data) {
        let old = *stored;
        *stored = old ^ ((old ^ *given) & writing);
        *given = old & allowed;
    }
}
