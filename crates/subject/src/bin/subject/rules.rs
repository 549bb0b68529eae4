//! The client's step from an item's records to its answer, with a secret family and secret records.

use circlegame_core::matching::{HostPart, PatchRules, PathPart, Plan, Rules, Shape};
use circlegame_oblivious::{Secret, classify, declassify};

/// Folds every pattern of hits for every family, without a patch and with one. The seed changes
/// their order.
pub(crate) fn run(seed: u8) {
    let shape = |host| Shape { host, path: PathPart::None };
    let entries = [HostPart::Labels(2), HostPart::V4(8)].map(shape);
    let (mut rules, _) = Rules::choose(entries, [shape(HostPart::Labels(3))], 30);
    rules.holes.copies = 2;
    let cut_rules = [(shape(HostPart::Labels(2)), [shape(HostPart::Labels(3))].into())].into();
    let patch = PatchRules { changes: [shape(HostPart::V6(32))].into(), cut_rules };
    let plain = Plan::for_rules(&rules, None, 1).expect("it has few shapes");
    let patched = Plan::for_rules(&rules, Some(&patch), 5).expect("it has few shapes");
    for number in 0..128u8 {
        let case = number.wrapping_add(seed.wrapping_mul(37));
        let (family, bit) = ((1 << (case >> 5 & 3)) & 7, |index: u8| case >> index & 1);
        let (is_name, is_v4) = (family & 1, family >> 1 & 1);
        let by_rule = (is_name | is_v4) & bit(1);

        // Each query's value is its number, from 1.
        let records = [0, 1, 2, 3, 4].map(|query| [bit(query), (query + 1) * bit(query)]);
        // The name's own entry lies inside the hole, and so stands.
        let is_cut = is_name & bit(3) & bit(4);
        let value = if bit(0) == 1 { 1 } else { 2 * (by_rule & bit(2) & !is_cut) };
        assert_eq!(fold(&plain, family, records), [value.min(1), value]);

        // The patch may add the rule, and the same with an exception that may be the item. It removes
        // the name before or after that.
        let record = |hit: u8, order: u8| [hit, 7 * hit, order, 0, 0, 0];
        let added = |hit: u8| record(hit, 2 * hit);
        let (removal, miss) = (record(0, 1 + 2 * bit(0)), record(0, 0));
        let records = [removal, added(bit(1)), miss, added(bit(2)), added(bit(3)), miss, miss];
        let listed =
            (((family >> 2 | is_v4 | is_name) & bit(1)) | (is_name & bit(2) & !bit(3))) & !bit(0);
        assert_eq!(fold(&patched, family, records)[..2], [listed, 7 * listed]);
    }
}

fn fold<const LEN: usize, const QUERIES: usize>(
    plan: &Plan,
    family: u8,
    mut records: [[u8; LEN]; QUERIES],
) -> [u8; LEN] {
    let (mut family, mut answer) = ([family], [0; LEN]);
    classify(&mut family);
    classify(records.as_flattened_mut());
    let into = Secret::expose_into(&mut answer, "it is declassified next");
    plan.fold(Secret::new(family[0]), Secret::slice(records.as_flattened()), into);
    declassify(&mut answer, "the check is over");
    answer
}
