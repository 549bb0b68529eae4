//! Searches the heap, freed blocks included, for secrets that should be gone.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use circlegame_audit::fixtures::{
    chunk_key, dictionary, item, policy, representation_for, represented, secret,
};
use circlegame_audit::manual::{Chunk, ManualHost, NOW};
use circlegame_audit::recorder::Recorder;
use circlegame_core::Engine;
use circlegame_core::Representation::Cuckoo;
use circlegame_subject::arena::Arena;
use circlegame_subject::seeded::SeededTee;
use circlegame_ta::boundary::{Call, Residence};
use circlegame_ta::{Fault, WipeOnFree};

/// Enough for any engine to load a small dictionary beside another.
const BUDGET: usize = 5 << 20;

/// The enclave's allocator, with a switch to show what would happen without it.
struct Heap {
    wiping: WipeOnFree<Arena>,
    is_on: AtomicBool,
}

#[global_allocator]
static HEAP: Heap = Heap { wiping: WipeOnFree(Arena::new()), is_on: AtomicBool::new(false) };

// SAFETY: both ways lead to the same arena.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises pass on.
        unsafe { self.wiping.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if self.is_on.load(SeqCst) {
            // SAFETY: the caller's promises pass on.
            unsafe { self.wiping.dealloc(block, layout) }
        }
    }
}

fn on_heap(needle: &[u8]) -> bool {
    HEAP.wiping.0.contains(needle)
}

/// One test, since they would share the heap.
#[test]
fn secrets_do_not_outlive_their_use() {
    a_bad_path_takes_the_keys_of_the_trees();
    keys_are_wiped_by_the_allocator();
    for info in Engine::TABLE {
        queries_are_wiped_without_it(info.engine, Residence::Never);
        // No other engine takes a secret dictionary.
        if info.is_oblivious {
            a_released_key_goes_with_its_dictionary(info.engine);
        }
    }
    for engine in [Engine::ROUTED, Engine::AUTO] {
        queries_are_wiped_without_it(engine, Residence::IfItFits);
    }
}

/// Without the allocator's help.
fn a_released_key_goes_with_its_dictionary(engine: Engine) {
    let plain = represented(10, representation_for(engine), 30);
    let hidden = secret(&plain);
    let key = *chunk_key(&hidden).bytes();
    let mut host = ManualHost::new(&Recorder::new(BUDGET), policy().allow_paged());
    host.engine = engine;
    type Ending<'a> = &'a dyn Fn(&mut ManualHost, &mut [Chunk]);
    let endings: [Ending<'_>; 4] = [
        &|host, _| drop(host.begin(&hidden).unwrap()),
        &|host, _| drop(host.call(Call::Abandon, [&[], &[]]).unwrap()),
        &|host, _| assert!(host.switch().is_err()),
        &|host, chunks| {
            host.tag(chunks).and_then(|()| host.fill(chunks)).unwrap();
            host.switch().unwrap();
            host.serve(&plain).unwrap();
        },
    ];
    for end in endings {
        let mut chunks = host.begin(&hidden).unwrap();
        host.release(&hidden).unwrap();
        assert!(on_heap(&key));
        end(&mut host, &mut chunks);
        assert!(!on_heap(&key));
    }
}

fn a_bad_path_takes_the_keys_of_the_trees() {
    // After the static key and the tag key, each region draws a seed, which is two keys.
    let seeds = [2, 3].map(SeededTee::block);
    let keys = || seeds.iter().flat_map(|seed| seed.chunks(16));
    HEAP.is_on.store(true, SeqCst);
    let mut host = ManualHost::new(&Recorder::default(), policy());
    host.engine = Engine::ORAM;
    host.serve(&dictionary(0..10, 1, 30)).unwrap();
    let mut client = host.connect();
    host.admit(client.id, &client.ask(&[item(0)])).unwrap();
    host.walk().unwrap();
    assert!(keys().all(on_heap));
    host.store.asked[0].bytes[0] ^= 1;
    assert_eq!(host.walk(), Err(Fault::BadPath));
    assert!(!keys().any(on_heap));
}

fn keys_are_wiped_by_the_allocator() {
    // The application's first draw is its static key. Each load then draws a tag key, which `ring`
    // keeps as the start of its AES schedule.
    let (static_key, tag_keys) = (SeededTee::block(0), [1, 2].map(SeededTee::block));
    let dictionary = dictionary(0..10, 1, 30);
    HEAP.is_on.store(true, SeqCst);
    let mut host = ManualHost::new(&Recorder::default(), policy());
    host.serve(&dictionary).unwrap();
    assert!(on_heap(&static_key) && on_heap(&tag_keys[0][..16]));

    host.serve(&dictionary).unwrap();
    host.connect();
    assert!(!on_heap(&tag_keys[0][..16]));
    assert!(!on_heap(&SeededTee::block(3)), "the handshake's ephemeral key");

    HEAP.is_on.store(false, SeqCst);
    drop(host);
    assert!(on_heap(&tag_keys[1][..16]), "`ring` wipes its keys now, so this shows nothing");
    assert!(!on_heap(&static_key));
}

fn queries_are_wiped_without_it(engine: Engine, residence: Residence) {
    let mut host = ManualHost::new(&Recorder::new(BUDGET), policy().allow_paged());
    (host.engine, host.residence) = (engine, residence);
    // With four regions, `auto` sends these queries through its ORAM.
    let representation = if engine == Engine::AUTO { Cuckoo } else { representation_for(engine) };
    let mut chunks = host.serve(&represented(1000, representation, 30)).unwrap();
    host.expect_placement();
    let mut client = host.connect();
    // Hits and misses in a pattern that nothing else has.
    let pattern: [u8; 64] = std::array::from_fn(|i| (0x9e37_79b9_7f4a_7c15u64 >> i & 1) as u8);
    let questions = || (0..64).map(|i| item(i + 5000 * u64::from(1 - pattern[i as usize])));
    let question = item(5001);
    // The half of a digest that the engine keeps as it is.
    let needle = &question.digest()[8..];

    for is_broken_off in [false, true] {
        let frame = client.session.ask(&questions().collect::<Vec<_>>(), NOW).unwrap().1;
        assert!(!on_heap(needle), "the client kept a query");
        host.admit(client.id, &frame).unwrap();
        assert!(on_heap(needle));
        chunks[1].tag[0] ^= u8::from(is_broken_off);
        host.store.bytes.iter_mut().for_each(|byte| *byte ^= u8::from(is_broken_off));
        host.device.model.take_if(|_| is_broken_off);
        assert_eq!(host.cycle(&chunks).is_err(), is_broken_off && !host.placement.is_resident);
        assert!(!on_heap(needle) && !on_heap(&pattern));
    }
}
