//! An engine's storage on disk. Its reads overlap, and its writes go on behind the worker's back.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, mpsc};

use bytemuck::Zeroable;
use circlegame_ta::storage::PAGE_LEN;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::scratch::{Page, ScratchFile};

/// The reads and writes that can wait for the disk at once.
const THREADS: usize = 8;

/// Adjacent pages are written together, up to this many.
const RUN_PAGES: usize = 64;

/// The worker waits only once this many runs are on their way.
const MAX_RUNS: usize = 64;

/// Where a write's buffer comes back, or its error.
type Outcome = mpsc::Receiver<io::Result<Vec<Page>>>;

/// Pages that are read and written by their numbers.
pub struct DiskStore {
    file: Arc<ScratchFile>,
    threads: ThreadPool,
    /// The run that is being gathered, and the number of its first page.
    run: Vec<Page>,
    run_start: u64,
    /// The runs on their way.
    writes: VecDeque<(Range<u64>, Outcome)>,
    spare: Vec<Vec<Page>>,
    buffer: Vec<Page>,
}

impl DiskStore {
    /// With room for `len` bytes in a folder.
    pub fn new(folder: &Path, len: u64) -> io::Result<Self> {
        let file = Arc::new(ScratchFile::new(folder, len)?);
        let threads = ThreadPoolBuilder::new().num_threads(THREADS).thread_name(|_| "disk".into());
        let threads = threads.build().map_err(io::Error::other)?;
        let (run, writes, spare, buffer) = Default::default();
        Ok(Self { file, threads, run, run_start: 0, writes, spare, buffer })
    }

    /// Whether it goes past the system's cache.
    pub fn is_direct(&self) -> bool {
        self.file.is_direct
    }

    /// The numbers of the pages that are exactly those bytes, if it has them.
    pub fn pages(&self, offset: u64, len: usize) -> Option<Range<u64>> {
        let (first, count) = (offset / PAGE_LEN as u64, (len / PAGE_LEN) as u64);
        let is_whole = offset.is_multiple_of(PAGE_LEN as u64) && len.is_multiple_of(PAGE_LEN);
        (is_whole && first + count <= self.file.pages).then_some(first..first + count)
    }

    /// Writes whole pages. An error can be that of an earlier write.
    pub fn write(&mut self, first: u64, bytes: &[u8]) -> io::Result<()> {
        for (number, page) in (first..).zip(bytes.chunks(PAGE_LEN)) {
            if number != self.gathered().end || self.run.len() == RUN_PAGES {
                self.send()?;
                self.run_start = number;
            }
            self.run.push(bytemuck::pod_read_unaligned(page));
        }
        Ok(())
    }

    /// Reads runs of pages, all at once, and returns them one after another.
    pub fn read(&mut self, runs: &[Range<u64>]) -> io::Result<&[u8]> {
        if runs.iter().any(|run| overlap(run, &self.gathered())) {
            self.send()?;
        }
        runs.iter().try_for_each(|run| self.wait_for(run))?;
        let len: usize = runs.iter().map(|run| (run.end - run.start) as usize).sum();
        self.buffer.resize(len.max(self.buffer.len()), Page::zeroed());
        let mut rest = &mut self.buffer[..];
        let split = |run: &Range<u64>| {
            Some((run.start, rest.split_off_mut(..(run.end - run.start) as usize)?))
        };
        let reads: Vec<_> = runs.iter().filter_map(split).collect();
        let read = |(first, pages): (u64, &mut [Page])| self.file.read(first, pages);
        match reads.len() {
            // To wake a thread would take as long.
            ..=2 => reads.into_iter().try_for_each(read)?,
            _ => {
                self.threads.install(|| reads.into_par_iter().with_max_len(1).try_for_each(read))?
            }
        }
        Ok(bytemuck::cast_slice(&self.buffer[..len]))
    }

    /// Returns once all that was written is on the disk.
    pub fn flush(&mut self) -> io::Result<()> {
        self.send()?;
        self.wait_for(&(0..u64::MAX))
    }

    fn gathered(&self) -> Range<u64> {
        self.run_start..self.run_start + self.run.len() as u64
    }

    fn send(&mut self) -> io::Result<()> {
        if self.run.is_empty() {
            return Ok(());
        }
        let pages = self.gathered();
        self.wait_for(&pages)?;
        if self.writes.len() == MAX_RUNS {
            self.finish_oldest()?;
        }
        let run = std::mem::replace(&mut self.run, self.spare.pop().unwrap_or_default());
        let ((done, outcome), file, first) = (mpsc::channel(), self.file.clone(), pages.start);
        self.threads.spawn(move || drop(done.send(file.write(first, &run).map(|()| run))));
        self.writes.push_back((pages, outcome));
        Ok(())
    }

    /// Returns once no write to these pages is on its way.
    fn wait_for(&mut self, pages: &Range<u64>) -> io::Result<()> {
        let last = self.writes.iter().rposition(|(written, _)| overlap(written, pages));
        (0..last.map_or(0, |last| last + 1)).try_for_each(|_| self.finish_oldest())
    }

    fn finish_oldest(&mut self) -> io::Result<()> {
        if let Some((_, outcome)) = self.writes.pop_front() {
            let mut run = outcome.recv().map_err(io::Error::other)??;
            run.clear();
            self.spare.push(run);
        }
        Ok(())
    }
}

fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_sees_the_last_write_whether_or_not_that_has_reached_the_disk() {
        const PAGES: u64 = 300;
        let mut store = DiskStore::new(&std::env::temp_dir(), PAGES * PAGE_LEN as u64).unwrap();
        let mut model = [0; PAGES as usize];
        for turn in 1..250u64 {
            let run = |n: u64| n * 37 % 200..n * 37 % 200 + 1 + n % 9 * 11;
            let written = run(turn);
            store
                .write(written.start, &vec![turn as u8; written.clone().count() * PAGE_LEN])
                .unwrap();
            written.for_each(|page| model[page as usize] = turn as u8);
            if turn % 5 == 0 {
                let runs: Vec<_> = (0..turn % 7).map(|n| run(turn + 3 * n)).collect();
                let read =
                    store.read(&runs).unwrap().chunks(PAGE_LEN).map(|page| page[PAGE_LEN - 1]);
                assert!(read.eq(runs.iter().cloned().flatten().map(|page| model[page as usize])));
            }
        }
        assert_eq!(store.pages(4096, 8192), Some(1..3));
        assert_eq!(
            [store.pages(1, 4096), store.pages(0, 1), store.pages(PAGES << 12, 4096)],
            [None, None, None]
        );
    }
}
