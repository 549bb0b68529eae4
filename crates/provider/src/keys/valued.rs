//! Keys in memory, with their values beside them.

use circlegame_core::hashing::Key;
use rayon::prelude::*;

use crate::value::ValueChoice;

#[derive(Default)]
pub(crate) struct ValuedKeys {
    pub(crate) keys: Vec<Key>,
    /// Those of each key in turn. It is empty if the dictionary has none.
    pub(crate) values: Vec<u8>,
}

impl ValuedKeys {
    pub(super) fn push(&mut self, key: Key, value: &[u8]) {
        self.keys.push(key);
        self.values.extend_from_slice(value);
    }

    /// Sorts the keys, and leaves one of each, with the value that it keeps.
    pub(super) fn sort_run(&mut self, choice: ValueChoice) {
        let width = choice.width;
        if width == 0 {
            self.keys.par_sort_unstable();
            return self.keys.dedup();
        }
        let mut rows: Vec<(Key, usize)> = self.keys.drain(..).zip(0..).collect();
        rows.par_sort_unstable();
        let unsorted = std::mem::take(&mut self.values);
        for (key, row) in rows {
            let (value, len) = (&unsorted[row * width..][..width], self.values.len());
            if self.keys.last() == Some(&key) {
                choice.update(&mut self.values[len - width..], value);
            } else {
                self.push(key, value);
            }
        }
    }

    /// The values of some of its keys. Both are in order.
    pub(super) fn values_of(&self, keys: &[Key], width: usize) -> impl Iterator<Item = &[u8]> {
        let mut rows = self.keys.iter().zip(self.values.chunks(width));
        keys.iter().filter_map(move |key| Some(rows.find(|(own, _)| *own == key)?.1))
    }
}
