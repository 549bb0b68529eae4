//! Calls every kernel function on secrets, for the audit's interpreter. No processor runs this.

use std::hint::black_box;

use circlegame_oblivious::blocks::{Stash, StashShape, Tree, copy_if, exchange, field};
use circlegame_oblivious::{
    Gather, Kernel, LANES, Line, OutOfMemory, Reach, Secret, ShuffledTable, SlotWidth, Sorter,
    Table, count_below,
};

type Secrets = [Line; Gather::PIECE_LINES];

/// Each case doubles the batch, from 16. This many have every kind of stage at every radix.
const GATHERS: usize = 11;

/// The portable kernel has fewer kinds, and takes ten times the steps.
const PORTABLE_GATHERS: usize = 8;

/// One for each size of bucket.
const STASHES: usize = StashShape::MAX_BUCKET_BLOCKS;

/// Runs one case on the kernel at that place in [`Kernel::NAMES`]. False if there is no such case.
#[inline(never)]
pub(crate) extern "C" fn run_case(kernel: usize, case: usize, secrets: &Secrets) -> bool {
    let kernel = match Kernel::NAMES[kernel] {
        "portable" => Some(Kernel::PORTABLE),
        // SAFETY: the interpreter has every kernel's instructions.
        #[expect(unsafe_code)]
        name => unsafe { Kernel::assume(name) },
    };
    let gathers = if kernel == Some(Kernel::PORTABLE) { PORTABLE_GATHERS } else { GATHERS };
    kernel.is_some_and(|kernel| match case.checked_sub(gathers) {
        None => gather(kernel, case, secrets).is_ok(),
        Some(case @ ..STASHES) => stash(kernel, case, secrets).is_ok(),
        Some(STASHES) => shuffled(kernel, secrets).and_then(|()| tree(kernel, secrets)).is_ok(),
        Some(case) if case == STASHES + 1 => sort(kernel, secrets).is_ok(),
        Some(_) => false,
    })
}

fn gather(kernel: Kernel, case: usize, secrets: &Secrets) -> Result<(), OutOfMemory> {
    let batch = (LANES << case) - 3;
    let width = SlotWidth::ALL[case % 3];
    let reach = if case.is_multiple_of(2) { Reach::Pair } else { Reach::Slot };
    // It ends within a tile, and within each node of the butterfly.
    let table = Table { width, slots: (2 * batch as u32 + 1).min(301) * SlotWidth::GROUP };
    let budget = 2 * Gather::least_memory(table, reach, batch);

    let mut gather = Gather::new(kernel, table, reach, batch, budget)?;
    gather.prepare(batch);
    gather.plan(&|_, requests| requests.fill(secrets[0].0[0].into()));
    for start in (0..table.lines()).step_by(secrets.len()) {
        gather.scan(Secret::slice(&secrets[..secrets.len().min(table.lines() - start)]));
    }
    gather.finish(&mut |_, slots| _ = black_box(slots));
    gather.wipe();
    black_box(width.unpack(secrets, &mut [0; 2 * SlotWidth::GROUP as usize]));
    Ok(())
}

fn shuffled(kernel: Kernel, secrets: &Secrets) -> Result<(), OutOfMemory> {
    // Five parts, the last of them short. One batch is scanned by parts, one in two runs, and one whole.
    let region = Table { width: SlotWidth::Bits12, slots: black_box(131) * SlotWidth::GROUP };
    let draws = &Secret::cast_slice(Secret::slice(secrets))[..ShuffledTable::DRAWS];
    black_box(ShuffledTable::memory(region, 1));
    let mut table = ShuffledTable::new(region, 1, draws)?;
    table.push(secrets);
    table.push(&secrets[..region.lines() - secrets.len()]);
    while !table.is_ready() {
        table.shuffle_some(kernel, 100);
    }

    let budget = 2 * Gather::least_memory(table.table(), Reach::Pair, 256);
    let mut gather = Gather::new(kernel, table.table(), Reach::Pair, 256, budget)?;
    for batch in [200, 130, 3] {
        gather.prepare_shuffled(batch);
        black_box(
            gather.plan_shuffled(&table, &|_, requests| requests.fill(secrets[0].0[0].into())),
        );
        gather.scan(table.region(0));
        gather.finish(&mut |_, slots| _ = black_box(slots));
    }
    Ok(())
}

fn sort(kernel: Kernel, secrets: &Secrets) -> Result<(), OutOfMemory> {
    const LINES: usize = 2 * Sorter::MIN_LINES;
    let [mut keys, mut values] = [[Secret::new(secrets[0]); LINES]; 2];
    black_box(Sorter::memory(black_box(LINES)));
    let mut sorter = Sorter::new(kernel, black_box(LINES))?;
    sorter.sort(&mut keys);
    sorter.follow(&mut values);
    let words = &Secret::cast_slice(Secret::slice(secrets))[..black_box(23)];
    count_below(kernel, words, &keys[..black_box(3)], &mut values);
    black_box(values);
    Ok(())
}

fn tree(kernel: Kernel, secrets: &Secrets) -> Result<(), OutOfMemory> {
    // Fifteen planes take a pass at each radix.
    let shape = StashShape { block_words: 15, bucket_blocks: LANES, levels: 6, stash_blocks: 32 };
    let mut block = secrets[0].0.map(Secret::new);
    let [name, leaf, ..] = block;
    black_box(Tree::memory(black_box(shape)));
    let mut tree = Tree::new(kernel, shape)?;
    while !tree.is_ready() {
        tree.clear_some(1000);
    }
    // The second round finds secrets in the buckets.
    for _ in 0..2 {
        black_box(tree.put(name, leaf, &block[..shape.block_words]));
        tree.evict(black_box(3));
        tree.prefetch(black_box(3));
        tree.take(black_box(3), name, &mut block[..shape.block_words]);
    }
    black_box(block);
    Ok(())
}

fn stash(kernel: Kernel, case: usize, secrets: &Secrets) -> Result<(), OutOfMemory> {
    // Fifteen planes take a pass at each radix, and the stashes need each size of bit set.
    let (block_words, levels) = (15 + case % 2 * 14, 5);
    let stash_blocks = [16, 150, 300, 700][case % 4];
    let shape = StashShape { block_words, bucket_blocks: case + 1, levels, stash_blocks };
    let [name, leaf, ..] = secrets[0].0.map(Secret::new);
    // On the stack, since the interpreter stands in only for the allocator that the kernels call.
    let mut lines = secrets.map(Secret::new);
    let (block, bucket) = Secret::cast_slice_mut(&mut lines).split_at_mut(block_words);
    let bucket = &mut bucket[..shape.bucket_words()];

    black_box(shape.memory());
    let mut stash = Stash::new(kernel, shape)?;
    // The second round finds secrets in every part of the stash.
    for _ in 0..2 {
        (0..levels).for_each(|height| stash.load_bucket(height, bucket));
        stash.take(name, block);
        black_box(stash.put(name, leaf, block));
        stash.evict(black_box(3));
        (0..levels).for_each(|height| stash.store_bucket(height, bucket));
        black_box(stash.blocks());
    }

    let (to, from) = lines.split_at_mut(9 + case);
    black_box(exchange(kernel, to, name, leaf));
    black_box(field(kernel, to, name));
    copy_if(name, leaf, &Secret::cast_slice(from)[..100 + case], Secret::cast_slice_mut(to));
    black_box(to);
    Ok(())
}
