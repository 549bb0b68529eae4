//! The columns that mark a record as withdrawn or harmless.

use crate::lists::words::{fold, is_among, is_true};

/// Columns that are true for a withdrawn record, and the values of a state that mean the same.
const WITHDRAWN: &str = "revoked isrevoked deleted isdeleted withdrawn retracted cancelled canceled \
    falsepositive isfalsepositive fp benign legitimate clean cleanfile harmless allow removed whitelisted allowlisted expired";
const STATES: &str = "status state action verdict classification disposition label malwarefamily family \
    detection detectionname esetdetectionname";

/// Columns that are false for such a record.
const ACTIVE: &str = "malicious ismalicious isactive";

/// Whether a cell withdraws its record.
pub(super) type Withdraws = fn(&str) -> bool;

/// The test for a column with this folded name, if it is such a column.
pub(super) fn withdraws(name: &str) -> Option<Withdraws> {
    let tests: [(&str, Withdraws); 3] = [
        (WITHDRAWN, is_true),
        (ACTIVE, |cell| is_among(cell, "false 0 no")),
        (STATES, |cell| cell.len() < 20 && is_among(&fold(cell), WITHDRAWN)),
    ];
    tests.into_iter().find(|(names, _)| is_among(name, names)).map(|(_, test)| test)
}
