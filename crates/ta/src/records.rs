//! The answers to one frame, as its client reads them: for each query, 1 or 0 and then a value.

use circlegame_core::encoding::Pieces;
use circlegame_oblivious::{Line, Secret, Verdict, wipe};
use circlegame_protocol::channel::Channel;
use circlegame_protocol::frame::MAX_QUERIES;

use crate::boundary::{HEAD_LEN, LABEL_LEN, MAX_REPLY_LEN};

/// The verdicts that an engine hands over at a time. They lie on the stack.
const RUN: usize = 256;

/// For each length of value, the most records that one reply holds. It is a table because the
/// audit allows no division in code that handles secrets.
static MAX_COUNTS: [u16; 256] = {
    let room = MAX_REPLY_LEN - HEAD_LEN - Records::delivery_len(0, 0);
    let mut counts = [0; _];
    let mut value_len = 0;
    while value_len < counts.len() {
        let count = room / stride(value_len as u8);
        counts[value_len] = if count < MAX_QUERIES { count } else { MAX_QUERIES } as u16;
        value_len += 1;
    }
    counts
};

/// The secret records of one frame. They are wiped when dropped.
pub(crate) struct Records<'a> {
    bytes: &'a mut [u8],
    count: usize,
    stride: usize,
}

impl<'a> Records<'a> {
    /// `count` misses, which is at most [`Self::max_count`].
    pub(crate) fn new(scratch: &'a mut [Line], count: usize, value_len: u8) -> Self {
        let stride = stride(value_len);
        let bytes = &mut bytemuck::cast_slice_mut(scratch)[..count * stride];
        bytes.fill(0);
        Self { bytes, count, stride }
    }

    /// The most queries in a frame. The answers to more would fit in no reply, and would hold up
    /// every frame behind them for ever.
    pub(crate) fn max_count(value_len: u8) -> usize {
        MAX_COUNTS[usize::from(value_len)].into()
    }

    /// The bytes that `count` sealed records take in a reply. One byte before them gives
    /// `value_len`.
    pub(crate) const fn delivery_len(count: usize, value_len: u8) -> usize {
        LABEL_LEN + Channel::frame_len(1 + count * stride(value_len))
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    /// Sets every record's verdict. `next` is called until it has given them all, in order.
    pub(crate) fn fill(&mut self, mut next: impl FnMut(&mut [Verdict])) {
        let mut buffer = [Verdict::NO; RUN];
        let mut first = 0;
        while first < self.count {
            let verdicts = &mut buffer[..RUN.min(self.count - first)];
            next(verdicts);
            self.set_verdicts(first, verdicts);
            first += RUN;
        }
        wipe(&mut buffer);
    }

    /// The one place where verdicts become bytes.
    fn set_verdicts(&mut self, first: usize, verdicts: &[Verdict]) {
        let records = &mut self.bytes[first * self.stride..];
        let records = Secret::expose_into(records, "the records are sealed, and then wiped");
        if self.stride == 1 {
            records.iter_mut().zip(verdicts).for_each(|(record, verdict)| *record = verdict.byte());
        } else {
            for (number, verdict) in verdicts.iter().enumerate() {
                records[number * self.stride] = verdict.byte();
            }
        }
    }

    /// Sets the value of each record from `first` on, for as many as `found` has the pieces.
    #[inline(never)]
    pub(crate) fn set_values(&mut self, first: usize, pieces: Pieces, mut found: &[Secret<u32>]) {
        let mut number = first;
        while let Some(own) = found.split_off(..pieces.count().max(1)) {
            pieces.join(own, &mut self.record(number)[1..]);
            number += 1;
        }
    }

    #[inline(always)]
    pub(crate) fn record(&mut self, number: usize) -> &mut [Secret<u8>] {
        let record = &mut self.bytes[number * self.stride..][..self.stride];
        Secret::expose_into(record, "the records are sealed, and then wiped")
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.bytes
    }
}

impl Drop for Records<'_> {
    fn drop(&mut self) {
        wipe(self.bytes);
    }
}

const fn stride(value_len: u8) -> usize {
    1 + value_len as usize
}

#[cfg(test)]
mod tests {
    use alloc::vec;
    use alloc::vec::Vec;

    use super::*;

    #[test]
    fn the_largest_frame_fits_in_a_reply_and_no_larger_one_is_allowed() {
        for value_len in 0..=u8::MAX {
            let fits = |count| HEAD_LEN + Records::delivery_len(count, value_len) <= MAX_REPLY_LEN;
            let most = Records::max_count(value_len);
            assert!(fits(most) && (most == MAX_QUERIES || !fits(most + 1)), "{value_len}");
        }
        assert_eq!(Records::max_count(0), MAX_QUERIES);
        assert!(Records::max_count(32) < 1000);
    }

    #[test]
    fn verdicts_lie_a_stride_apart_with_zeros_between_and_are_wiped() {
        const COUNT: u32 = 2 * RUN as u32 + 5;
        for value_len in [0, 1, 32] {
            let mut scratch = vec![Line([!0; _]); MAX_REPLY_LEN / size_of::<Line>()];
            let mut records = Records::new(&mut scratch, COUNT as usize, value_len);
            let mut numbers = 0..;
            records.fill(|verdicts| {
                verdicts.fill_with(|| match numbers.next().unwrap() % 3 {
                    0 => Verdict::YES,
                    _ => Verdict::NO,
                });
            });
            let record = |n| [vec![u8::from(n % 3 == 0)], vec![0; value_len.into()]].concat();
            let expected: Vec<u8> = (0..COUNT).flat_map(record).collect();
            assert_eq!(records.bytes(), expected);

            drop(records);
            assert!(!bytemuck::cast_slice::<_, u8>(&scratch).contains(&1));
        }
    }
}
