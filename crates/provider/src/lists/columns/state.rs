//! The columns that say that a record no longer stands.

use crate::lists::words::{fold, is_among, is_true};

/// Columns that are true for a record that no longer stands, and the states that say the same.
const WITHDRAWN: &str = "revoked isrevoked deleted isdeleted withdrawn retracted cancelled canceled \
    falsepositive isfalsepositive fp benign legitimate clean cleanfile harmless allow removed whitelisted allowlisted expired";
const STATES: &str = "status state action verdict classification disposition label malwarefamily family \
    detection detectionname esetdetectionname";

/// Columns that are false for such a record.
const STANDING: &str = "malicious ismalicious isactive";

/// Whether a cell withdraws its record.
pub(super) type Withdraws = fn(&str) -> bool;

/// The test for a column with this folded name, if it is such a column.
pub(super) fn withdraws(name: &str) -> Option<Withdraws> {
    let tests: [(&str, Withdraws); 3] = [
        (WITHDRAWN, is_true),
        (STANDING, |cell| is_among(cell, "false 0 no")),
        (STATES, |cell| cell.len() < 20 && is_among(&fold(cell), WITHDRAWN)),
    ];
    tests.into_iter().find(|(names, _)| is_among(name, names)).map(|(_, test)| test)
}
