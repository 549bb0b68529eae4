//! The sorter and the counts of every kernel, against plain code.

use circlegame_oblivious::{Kernel, LANES, Line, Secret, Sorter, count_below};

fn plane(words: impl Iterator<Item = u32>) -> Vec<Secret<Line>> {
    let words: Vec<_> = words.collect();
    words.as_chunks::<LANES>().0.iter().map(|line| Secret::new(Line(*line))).collect()
}

fn words(plane: &[Secret<Line>]) -> Vec<i32> {
    Secret::expose_slice(Secret::cast_slice(plane), "a test").to_vec()
}

/// Of both signs, and with many ties.
fn key(place: u32) -> u32 {
    place.wrapping_mul(0x9e37_79b1).rotate_left(9).wrapping_mul(place | 1) & 0xff80_0001
}

#[test]
fn every_plane_moves_as_its_keys_did() {
    for (kernel, lines) in Kernel::available().flat_map(|it| [16, 32, 64, 2048].map(|n| (it, n))) {
        let places = || 0..(lines * LANES) as u32;
        let (mut keys, mut sources) = (plane(places().map(key)), plane(places()));
        let mut sorter = Sorter::new(kernel, lines).unwrap();
        sorter.sort(&mut keys);
        sorter.follow(&mut sources);

        let (keys, mut sources) = (words(&keys), words(&sources));
        assert!(
            keys.is_sorted()
                && keys.iter().zip(&sources).all(|(it, &at)| *it == key(at as u32) as i32)
        );
        sources.sort();
        assert!(sources.into_iter().eq(places().map(|place| place as i32)));
    }
}

#[test]
fn each_bound_counts_the_words_below_it() {
    let (all, bounds) = (Vec::from_iter((0..301).map(key)), plane((290..322).map(key)));
    let below = |bound: i32| 7 + all.iter().filter(|&&word| (word as i32) < bound).count() as i32;
    for kernel in Kernel::available() {
        let mut counts = plane([7; 32].into_iter());
        count_below(kernel, Secret::slice(&all), &bounds, &mut counts);
        assert_eq!(words(&counts), Vec::from_iter(words(&bounds).into_iter().map(below)));
    }
}
