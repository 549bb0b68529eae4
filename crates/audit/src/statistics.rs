//! Whether what the host sees looks random.

use std::collections::BTreeMap;

/// Pearson's test over `cells` values, at five standard deviations.
pub fn is_uniform<T: Ord>(values: impl Iterator<Item = T>, cells: usize) -> bool {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0.0) += 1.0);
    let (total, freedom) = (counts.values().sum::<f64>(), (cells - 1) as f64);
    let squares: f64 = counts.values().map(|count| count * count).sum();
    let statistic = squares * cells as f64 / total - total;
    counts.len() <= cells && statistic < freedom + 5.0 * (2.0 * freedom).sqrt()
}
