//! The primitives: AES-GCM from OpenTitan's core, and SHA-256 from `sha2`.

use alloc::borrow::Cow;
use alloc::vec::Vec;

use circlegame_noise::{Forged, Key, Primitives, Sha256, Tag, nonce_bytes};
use circlegame_trustore::wire::Block;
use sha2::Digest;
use subtle::ConstantTimeEq;

const BASE: usize = 0x4000_0000;

// The core's registers. The key is the sum of two shares.
const KEY_SHARES: [usize; 2] = [0x04, 0x24];
const IV: usize = 0x44;
const DATA_IN: usize = 0x54;
const DATA_OUT: usize = 0x64;
const CONTROL: usize = 0x74;
const STATUS: usize = 0x84;
const GCM_CONTROL: usize = 0x88;

const ENCRYPT: u32 = 1;
const DECRYPT: u32 = 2;
/// GCM, a key of 256 bits, and the rarest reseeding.
const SETTINGS: u32 = 0x20 << 2 | 4 << 8 | 4 << 12;

const IDLE: u32 = 1 << 0;
const OUTPUT_VALID: u32 = 1 << 3;
const INPUT_READY: u32 = 1 << 4;

const INIT_PHASE: u32 = 1 << 0;
const ASSOCIATED_PHASE: u32 = 1 << 2;
const TEXT_PHASE: u32 = 1 << 3;
const TAG_PHASE: u32 = 1 << 5;
const WHOLE_BLOCKS: u32 = 16 << 6;

/// It takes only whole blocks, which is all that the packets and the handshake have.
pub(crate) struct AesCore;

impl Primitives for AesCore {
    type Sha256 = SoftSha256;

    fn seal(key: &Key, nonce: u64, associated: &[u8], text: &mut [u8]) -> Tag {
        bytemuck::cast(run(ENCRYPT, key, nonce, associated, text))
    }

    fn open(
        key: &Key,
        nonce: u64,
        associated: &[u8],
        text: &mut [u8],
        tag: &Tag,
    ) -> Result<(), Forged> {
        let (ours, theirs): (Block, Block) =
            (run(DECRYPT, key, nonce, associated, text), bytemuck::cast(*tag));
        if ours.ct_eq(&theirs).into() { Ok(()) } else { Err(Forged) }
    }
}

/// Puts zeros in place of the core's last key, and of all that it has derived from that.
pub(crate) fn forget_key() {
    AesCore::seal(&[0; _], 0, &[0; size_of::<Block>()], &mut [0; size_of::<Block>()]);
}

/// Returns the tag.
fn run(operation: u32, key: &Key, nonce: u64, associated: &[u8], text: &mut [u8]) -> Block {
    let Ok(blocks) = bytemuck::try_cast_slice_mut::<u8, Block>(text) else {
        let mut blocks: Vec<Block> = bytemuck::pod_collect_to_vec(text);
        let tag = run(operation, key, nonce, associated, bytemuck::cast_slice_mut(&mut blocks));
        text.copy_from_slice(bytemuck::cast_slice(&blocks));
        return tag;
    };

    configure(CONTROL, SETTINGS | operation);
    configure(GCM_CONTROL, WHOLE_BLOCKS | INIT_PHASE);
    wait(IDLE);
    for (half, words) in aligned(key).iter().enumerate() {
        write_block(KEY_SHARES[0] + half * size_of::<Block>(), *words);
        write_block(KEY_SHARES[1] + half * size_of::<Block>(), [0; 4]);
    }
    wait(IDLE);
    let [first, second, third]: [u32; 3] = bytemuck::cast(nonce_bytes(nonce));
    write_block(IV, [first, second, third, 0]);

    configure(GCM_CONTROL, WHOLE_BLOCKS | ASSOCIATED_PHASE);
    for block in aligned(associated).iter() {
        wait(INPUT_READY);
        write_block(DATA_IN, *block);
    }
    configure(GCM_CONTROL, WHOLE_BLOCKS | TEXT_PHASE);
    for block in &mut *blocks {
        *block = transform(*block);
    }
    configure(GCM_CONTROL, WHOLE_BLOCKS | TAG_PHASE);
    let bits = |bytes: usize| (bytes as u32 * 8).swap_bytes();
    transform([0, bits(associated.len()), 0, bits(size_of_val(blocks))])
}

/// The processor reads unaligned words a byte at a time.
fn aligned(bytes: &[u8]) -> Cow<'_, [Block]> {
    bytemuck::try_cast_slice(bytes)
        .map_or_else(|_| Cow::Owned(bytemuck::pod_collect_to_vec(bytes)), Cow::Borrowed)
}

/// Such a register takes a value only if it comes twice.
#[inline(always)]
fn configure(register: usize, value: u32) {
    wait(IDLE);
    write(register, value);
    write(register, value);
}

#[inline(always)]
fn transform(block: Block) -> Block {
    write_block(DATA_IN, block);
    wait(OUTPUT_VALID);
    [read(DATA_OUT), read(DATA_OUT + 4), read(DATA_OUT + 8), read(DATA_OUT + 12)]
}

#[inline(always)]
fn wait(flag: u32) {
    while read(STATUS) & flag == 0 {}
}

#[inline(always)]
fn write_block(register: usize, [a, b, c, d]: Block) {
    write(register, a);
    write(register + 4, b);
    write(register + 8, c);
    write(register + 12, d);
}

#[inline(always)]
fn read(register: usize) -> u32 {
    // SAFETY: the core has a register at each offset that is passed here.
    unsafe { ((BASE + register) as *const u32).read_volatile() }
}

#[inline(always)]
fn write(register: usize, value: u32) {
    // SAFETY: as for `read`.
    unsafe { ((BASE + register) as *mut u32).write_volatile(value) }
}

#[derive(Clone, Default)]
pub(crate) struct SoftSha256(sha2::Sha256);

impl Sha256 for SoftSha256 {
    fn update(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(self) -> [u8; 32] {
        self.0.finalize().into()
    }
}
