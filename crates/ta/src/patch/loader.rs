//! A patch on its way into service. It is copied in once, so it needs no tags.

use alloc::boxed::Box;
use core::iter::repeat_n;

use bytemuck::Zeroable;
use circlegame_core::header::{DictionaryError, SignedHeader, sha256};
use circlegame_core::patch::table_on;
use circlegame_oblivious::{Line, classify};

use super::PatchLookup;
use crate::boundary::{ChunkRun, LoadNext};
use crate::exchange::VerifiedDictionary;
use crate::{Fault, Input, Kernel};

pub(crate) struct PatchLoader {
    patch: Box<PatchLookup>,
    next_chunk: u64,
}

impl PatchLoader {
    /// Checks that the header belongs on `base`, and reserves all that the patch will need.
    #[inline(never)]
    pub(crate) fn start(
        header: &[u8],
        base: &SignedHeader,
        kernel: Kernel,
        memory: usize,
    ) -> Result<Box<Self>, Fault> {
        let header = SignedHeader::parse(header)?;
        let table = table_on(base, &header)?;
        let patch = PatchLookup::new(header, table, kernel, memory)?;
        Ok(Box::new(Self { patch, next_chunk: 0 }))
    }

    pub(crate) fn header(&self) -> &SignedHeader {
        self.patch.header()
    }

    pub(crate) fn next(&self) -> LoadNext {
        let run = self.next_run();
        if run.most > 0 { LoadNext::Append(run) } else { LoadNext::Switch }
    }

    fn next_run(&self) -> ChunkRun {
        ChunkRun::new(self.next_chunk..self.header().fields().layout.chunks())
    }

    /// Takes the next `count` chunks. After the last, it checks them all, and decrypts them if they
    /// are secret. After an error it must be dropped.
    #[inline(never)]
    pub(crate) fn append(
        &mut self,
        count: u8,
        input: &mut dyn Input,
        base: &VerifiedDictionary,
    ) -> Result<(), Fault> {
        let layout = self.header().fields().layout;
        self.next_chunk = self.next_run().check(layout, count, input.remaining())?.end;
        let (start, body) = (self.patch.body.len(), &mut self.patch.body);
        body.extend(repeat_n(Line::zeroed(), input.remaining() / size_of::<Line>()));
        input.copy_to(bytemuck::cast_slice_mut(&mut body[start..]));
        if self.next() != LoadNext::Switch {
            return Ok(());
        }

        let PatchLookup { header, body, .. } = &mut *self.patch;
        let body: &mut [u8] = bytemuck::cast_slice_mut(body);
        if sha256(body) != header.fields().commitment {
            return Err(DictionaryError::Altered.into());
        }
        if let Some(key) = base.patch_key(header) {
            if !key.fits(header) {
                return Err(Fault::WrongKey);
            }
            key.apply_to_body(layout, body);
            classify(body);
        }
        Ok(())
    }

    /// The patch, if it is whole and `base` is its own.
    pub(crate) fn finish(self, base: &VerifiedDictionary) -> Result<Box<PatchLookup>, Fault> {
        table_on(base.header(), self.header())?;
        if self.next() == LoadNext::Switch {
            Ok(self.patch)
        } else {
            Err(DictionaryError::Cut.into())
        }
    }
}
