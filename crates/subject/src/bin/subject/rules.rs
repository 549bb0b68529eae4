//! The client's step from an item's hits to its answer, with a secret family and secret hits.

use circlegame_core::matching::{HostPart, PathPart, Plan, Rules, Shape};
use circlegame_oblivious::{Secret, classify, declassify};

/// Folds every pattern of hits for every family. The seed changes their order.
pub(crate) fn run(seed: u8) {
    let shape = |host| Shape { host, path: PathPart::None };
    let entries = [HostPart::Labels(2), HostPart::V4(8)].map(shape);
    let (mut rules, _) = Rules::choose(entries, [shape(HostPart::Labels(3))], 30);
    rules.holes.copies = 2;
    let plan = Plan::for_rules(&rules);
    for number in 0..128u8 {
        let case = number.wrapping_add(seed.wrapping_mul(37));
        let (family, bit) = ((1 << (case >> 5 & 3)) & 7, |index: u8| case >> index & 1);
        let mut secrets = [family, bit(0), bit(1), bit(2), bit(3), bit(4)];
        classify(&mut secrets);
        let listed = plan.fold(Secret::new(secrets[0]), Secret::slice(&secrets[1..]));
        let mut listed = [listed.expose("it is declassified next")];
        declassify(&mut listed, "the check is over");

        let (is_name, is_v4) = (family & 1, family >> 1 & 1);
        let is_cut = is_name & bit(3) & bit(4);
        // The name's own entry lies inside the hole, and so stands.
        assert_eq!(listed[0], bit(0) | ((is_name | is_v4) & bit(1) & bit(2) & !is_cut));
    }
}
