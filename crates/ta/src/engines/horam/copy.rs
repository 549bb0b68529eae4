//! One region's shuffled copy for one epoch: its keys, and which page holds which labels.

use alloc::vec::Vec;

use circlegame_oblivious::{LANES, Line, OutOfMemory, Secret, classify, declassify, wipe};
use circlegame_protocol::channel::noise_nonce;
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, Tag, UnboundKey};
use ring::hmac;

use super::plan::{LABEL_RUN, PAGE_WORDS, Plan};
use crate::Fault;
use crate::exchange::Exchange;
use crate::storage::{Medium, PAGE_LEN};

/// The labels of a run of records.
pub(super) type Labels = [Secret<Line>; LABEL_RUN as usize / LANES];

const BODY_LEN: usize = PAGE_WORDS * size_of::<u32>();

pub(super) struct RegionCopy {
    label_key: LessSafeKey,
    /// It seals the pieces too. A page's nonce is its place on the disk, and it is written only once.
    page_key: LessSafeKey,
    first_page: u64,
    /// The greatest label in each page. Which labels exist says nothing of whose they are.
    pub(super) directory: Vec<u32>,
}

impl RegionCopy {
    pub(super) fn new(
        plan: &Plan,
        seed: &hmac::Key,
        epoch: u32,
        region: usize,
    ) -> Result<Self, OutOfMemory> {
        let mut directory = Vec::new();
        directory.try_reserve_exact(plan.copy_pages()).map_err(|_| OutOfMemory)?;
        let [label_key, page_key] = keys(seed, epoch, region);
        Ok(Self {
            label_key,
            page_key,
            first_page: plan.copy_page(epoch as usize % 2, region),
            directory,
        })
    }

    /// Makes it an empty copy for two epochs later, in the same place.
    #[inline(always)]
    pub(super) fn renew(&mut self, seed: &hmac::Key, epoch: u32, region: usize) {
        [self.label_key, self.page_key] = keys(seed, epoch, region);
        self.directory.clear();
    }

    /// The labels of the run with this number, which may be secret.
    #[inline(never)]
    pub(super) fn labels(&self, plan: &Plan, run: Secret<u32>, labels: &mut Labels) {
        wipe(labels);
        let nonce = bytemuck::cast([0, 0, run.expose("AES takes a fixed time")]);
        let stream = Secret::expose_slice_mut(Secret::cast_slice_mut(labels), "it holds zeros");
        let _ = seal(&self.label_key, Nonce::assume_unique_for_key(nonce), stream);
        classify(stream);
        for label in Secret::cast_slice_mut::<u32>(labels) {
            // The high word is a uniform part, and the low one is the rest of the label.
            let product = label.as_u64().wrapping_mul(u64::from(plan.parts));
            let part = (product >> 32).as_u32() << plan.part_shift;
            *label = part | product.as_u32() >> (32 - plan.part_shift) | plan.first_label(0);
        }
    }

    /// The page that holds a label that exists.
    #[inline(always)]
    pub(super) fn page_of(&self, label: u32) -> u64 {
        self.first_page + self.directory.partition_point(|&greatest| greatest < label) as u64
    }

    /// Where the next page of the copy goes.
    #[inline(always)]
    pub(super) fn next_page(&self) -> u64 {
        self.first_page + self.directory.len() as u64
    }

    /// Lets `fill` write a page, whose other words are all ones, and has the host store it.
    pub(super) fn write(
        &self,
        number: u64,
        host: &mut Exchange,
        fill: &dyn Fn(&mut [Secret<u32>]),
    ) {
        let page = &mut bytemuck::cast_slice_mut::<_, u32>(host.scratch)[..PAGE_LEN / 4];
        page.fill(u32::MAX);
        fill(Secret::expose_into(&mut page[..PAGE_WORDS], "it is sealed in place"));
        let page: &mut [u8] = bytemuck::cast_slice_mut(page);
        let tag = seal(&self.page_key, noise_nonce(number), &mut page[..BODY_LEN]);
        page[BODY_LEN..].copy_from_slice(tag.as_ref());
        declassify(page, "it is encrypted");
        host.storage.write(Medium::Disk, number * PAGE_LEN as u64, page);
    }

    /// Lends `read` the next page that the host has brought, if it is the one with this number.
    pub(super) fn read(
        &self,
        number: u64,
        host: &mut Exchange,
        read: &mut dyn FnMut(&[Secret<u32>]),
    ) -> Result<(), Fault> {
        let page = &mut bytemuck::cast_slice_mut::<_, u8>(host.scratch)[..PAGE_LEN];
        host.storage.receive(page);
        let (body, tag) = page.split_at_mut(BODY_LEN);
        let tag = Tag::from(bytemuck::pod_read_unaligned::<[u8; 16]>(tag));
        let opened = self.page_key.open_in_place_separate_tag(
            noise_nonce(number),
            Aad::empty(),
            tag,
            body,
            0..,
        );
        let body = opened.map_err(|_| Fault::BadPage)?;
        classify(body);
        read(Secret::slice(bytemuck::cast_slice(body)));
        wipe(body);
        Ok(())
    }
}

#[inline(never)]
fn keys(seed: &hmac::Key, epoch: u32, region: usize) -> [LessSafeKey; 2] {
    let bytes = hmac::sign(seed, bytemuck::bytes_of(&[epoch, region as u32]));
    let key =
        |half: &[u8]| LessSafeKey::new(UnboundKey::new(&AES_128_GCM, half).expect("it is a key"));
    [key(&bytes.as_ref()[..16]), key(&bytes.as_ref()[16..])]
}

#[inline(always)]
fn seal(key: &LessSafeKey, nonce: Nonce, bytes: &mut [u8]) -> Tag {
    key.seal_in_place_separate_tag(nonce, Aad::empty(), bytes)
        .expect("it is far below AES-GCM's limit")
}
