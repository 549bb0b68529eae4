//! How much one file may unpack to.

use std::cell::Cell;
use std::io::{self, Read};

/// Any file may unpack to this much, and to [`RATIO`] times its size on top.
const ALLOWANCE: u64 = 1 << 30;
const RATIO: u64 = 200;

/// What a member costs besides its name and its contents, since even an empty one takes queries.
pub(super) const MEMBER_COST: u64 = 4096;

/// All the layers of one file share it. Once it is overdrawn, every charge fails.
pub(super) struct UnpackBudget {
    /// The file's size, or as much as has been read of a stream.
    size: Cell<u64>,
    spent: Cell<u64>,
    is_overdrawn: Cell<bool>,
}

/// Tells a function how many bytes each read gave.
pub(super) struct CountingReader<R, F>(pub(super) R, pub(super) F);

impl UnpackBudget {
    pub(super) fn new(size: u64) -> Self {
        Self { size: size.into(), spent: 0.into(), is_overdrawn: false.into() }
    }

    pub(super) fn note_size(&self, size: u64) {
        self.size.set(self.size.get().max(size));
    }

    pub(super) fn charge(&self, len: u64) -> io::Result<()> {
        self.spent.set(self.spent.get().saturating_add(len));
        if self.spent.get() > ALLOWANCE.saturating_add(RATIO.saturating_mul(self.size.get())) {
            self.is_overdrawn.set(true);
        }
        match self.is_overdrawn.get() {
            true => Err(io::Error::other(format!(
                "the file unpacks to more than {} GiB plus {RATIO} times its size",
                ALLOWANCE >> 30
            ))),
            false => Ok(()),
        }
    }

    /// For contents whose size shows only as they are read.
    pub(super) fn meter(&self, input: impl Read) -> impl Read {
        CountingReader(input, move |len| self.charge(len))
    }
}

impl<R: Read, F: FnMut(u64) -> io::Result<()>> Read for CountingReader<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        self.1(len as u64).map(|()| len)
    }
}

impl<R: io::Seek, F> io::Seek for CountingReader<R, F> {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_stream_is_stopped_for_good() {
        let budget = UnpackBudget::new(10);
        budget.charge(ALLOWANCE).unwrap();
        let mut endless = budget.meter(io::repeat(0));
        endless.read_exact(&mut [0; 10 * RATIO as usize]).unwrap();
        assert!(endless.read(&mut [0]).is_err());
        budget.note_size(1 << 40);
        assert!(budget.charge(0).is_err());
    }
}
