//! A bucket that is not the last one written in its place is caught when it is next read.

use circlegame_oram::{Config, Error, Machine, Protection, Step};

use crate::recursion;

const BLOCKS: u32 = 8;
const ACCESSES: u32 = 10;

/// What the host has when it must hand over a bucket.
struct Moment<'a> {
    storage: &'a [u8],
    /// What that place held before each write to it.
    older: &'a [Vec<u8>],
}

/// Runs a fixed script, and lets `tamper` change the `target`th bucket that is read. Returns the
/// outcome of reading its path if it was changed, and `None` once the script has no such bucket.
fn attack(
    config: &Config,
    target: usize,
    tamper: impl Fn(&Moment, &mut [u8]),
) -> Option<Option<Result<(), Error>>> {
    let mut machine = Machine::new(config, &[1; 32]).unwrap();
    let mut storage = vec![0; config.storage_len().unwrap() as usize];
    let mut history = std::collections::BTreeMap::<u64, Vec<Vec<u8>>>::new();
    let (mut addresses, mut reads) = ((0..ACCESSES).map(|i| i * 3 % BLOCKS), 0);
    loop {
        match machine.step().unwrap() {
            Step::Idle => machine.begin(addresses.next()?).unwrap(),
            Step::Visit => machine.visit(|block| block.fill(9)).unwrap(),
            Step::Write { offset, len } => {
                let stored = &mut storage[offset as usize..][..len];
                history.entry(offset).or_default().push(stored.to_vec());
                stored.copy_from_slice(machine.write().unwrap());
            }
            Step::Read(path) => {
                let (mut offsets, mut is_changed) = (path.offsets(), false);
                let outcome = machine.read(|bucket| {
                    let offset = offsets.next().unwrap();
                    let honest = &storage[offset as usize..][..bucket.len()];
                    bucket.copy_from_slice(honest);
                    if reads == target {
                        let older = history.entry(offset).or_default();
                        tamper(&Moment { storage: &storage, older }, bucket);
                        is_changed = bucket != honest;
                    }
                    reads += 1;
                });
                if reads > target {
                    assert_eq!(outcome.is_err(), machine.step() == Err(Error::Discarded));
                    return Some(is_changed.then_some(outcome));
                }
            }
        }
    }
}

/// The outcomes of an attack on each bucket of the script in turn.
fn outcomes(config: &Config, tamper: impl Fn(&Moment, &mut [u8])) -> Vec<Result<(), Error>> {
    (0..).map_while(|target| attack(config, target, &tamper)).flatten().collect()
}

fn always_caught(config: &Config, tamper: impl Fn(&Moment, &mut [u8])) {
    let outcomes = outcomes(config, tamper);
    assert!(!outcomes.is_empty(), "the attack changed nothing");
    assert!(outcomes.iter().all(|outcome| *outcome == Err(Error::Tampered)), "{outcomes:?}");
}

fn configs() -> [Config; 3] {
    let mut configs = [Config::new(BLOCKS, 8); 3];
    // Blocks of one size in every tree, so that buckets can be swapped between trees.
    configs[1].recursion = recursion(2, 2);
    configs[2].cached_levels = 2;
    configs
}

fn replay(age: usize) -> impl Fn(&Moment, &mut [u8]) {
    move |moment, bucket| {
        if let Some(older) = moment.older.iter().nth_back(age) {
            bucket.copy_from_slice(older);
        }
    }
}

#[test]
fn a_replayed_bucket_is_caught() {
    for config in configs() {
        (0..3).for_each(|age| always_caught(&config, replay(age)));
        always_caught(&config, |_, bucket| bucket.fill(0));
    }
}

#[test]
fn an_altered_bucket_is_caught() {
    let mut encrypted = Config::new(BLOCKS, 8);
    encrypted.protection = Protection::Encrypted;
    for config in configs().into_iter().chain([encrypted]) {
        // In a name, a leaf, a block, each counter and the tag.
        for byte in [0, 20, 79, 80, 95, 96, 111] {
            always_caught(&config, |_, bucket| bucket[byte] ^= 1);
        }
    }
}

#[test]
fn a_bucket_from_another_place_is_caught() {
    for config in configs() {
        for place in [0, 1, 2, 5] {
            always_caught(&config, |moment, bucket| {
                bucket.copy_from_slice(moment.storage.chunks(bucket.len()).nth(place).unwrap());
            });
        }
        always_caught(&config, |moment, bucket| {
            bucket.copy_from_slice(moment.storage.rchunks(bucket.len()).next().unwrap());
            bucket[0] ^= u8::from(bucket.iter().all(|&byte| byte == 0));
        });
    }
}

#[test]
fn it_is_the_authentication_tree_that_catches_a_replay() {
    let mut config = Config::new(BLOCKS, 8);
    config.protection = Protection::Encrypted;
    let outcomes = outcomes(&config, replay(0));
    assert!(!outcomes.is_empty() && outcomes.iter().all(Result::is_ok));
}
