//! Where a host keeps its copy of a dictionary's body.

use std::io;
use std::ops::Range;
use std::path::Path;

use bytemuck::Zeroable;
use circlegame_oblivious::Line;
use circlegame_ta::storage::PAGE_LEN;
use memmap2::MmapMut;

use crate::scratch::{Page, ScratchFile};

/// A body on disk is written this many pages at a time, and read so if it is read in order.
const RUN_PAGES: u64 = 256;

pub(crate) enum Body {
    /// Anonymous pages, which go back to the system when they are dropped. An allocator would keep
    /// them, and a server would grow with each reload.
    Memory(MmapMut),
    Disk(ScratchFile),
}

/// The pages that were last read from a body on disk.
#[derive(Default)]
pub(crate) struct ReadAhead {
    pages: Vec<Page>,
    /// The bytes of the body that they hold.
    held: Range<u64>,
    /// Where the last request ended.
    end: u64,
}

/// Fills a buffer with the next bytes of a body.
type Fill<'a> = &'a mut dyn FnMut(&mut [u8]) -> io::Result<()>;

impl Body {
    pub(crate) fn in_memory(len: u64, fill: Fill<'_>) -> io::Result<Self> {
        let too_large = || io::Error::from(io::ErrorKind::OutOfMemory);
        let len = usize::try_from(len).map_err(|_| too_large())?;
        let padded_len = len.checked_next_multiple_of(size_of::<Line>()).ok_or_else(too_large)?;
        let mut body = MmapMut::map_anon(padded_len)?;
        fill(&mut body[..len])?;
        Ok(Self::Memory(body))
    }

    pub(crate) fn on_disk(folder: &Path, len: u64, fill: Fill<'_>) -> io::Result<Self> {
        let file = ScratchFile::new(folder, len)?;
        let mut run = MmapMut::map_anon(RUN_PAGES as usize * PAGE_LEN)?;
        let run: &mut [Page] = bytemuck::cast_slice_mut(&mut run);
        for first in (0..file.pages).step_by(run.len()) {
            let pages = &mut run[..RUN_PAGES.min(file.pages - first) as usize];
            let used = (len - first * PAGE_LEN as u64).min(size_of_val(pages) as u64);
            fill(&mut bytemuck::cast_slice_mut(pages)[..used as usize])?;
            file.write(first, pages)?;
        }
        Ok(Self::Disk(file))
    }
}

impl ReadAhead {
    pub(crate) fn read(&mut self, file: &ScratchFile, bytes: Range<u64>) -> io::Result<&[u8]> {
        const PAGE: u64 = PAGE_LEN as u64;
        if bytes.start < self.held.start || bytes.end > self.held.end {
            let first = bytes.start / PAGE;
            let wanted =
                if bytes.start == self.end { file.pages.min(first + RUN_PAGES) } else { 0 };
            let end = bytes.end.div_ceil(PAGE).max(wanted);
            self.pages.resize(self.pages.len().max((end - first) as usize), Page::zeroed());
            self.held = 0..0;
            file.read(first, &mut self.pages[..(end - first) as usize])?;
            self.held = first * PAGE..end * PAGE;
        }
        self.end = bytes.end;
        let [start, end] = [bytes.start, bytes.end].map(|at| (at - self.held.start) as usize);
        Ok(&bytemuck::cast_slice(&self.pages)[start..end])
    }
}
