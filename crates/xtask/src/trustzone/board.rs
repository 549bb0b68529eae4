//! What a dev kit says of the OP-TEE that it came from.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// What one page table maps.
const TABLE_KIB: u32 = 2 << 10;

/// What is mapped beside the heap and the stack: the longest call, the code, the loader, and the gap
/// that makes addresses random.
const BESIDE_KIB: u32 = 2560;

/// Fails if an application with this memory could not run there, and returns the lesser faults.
pub(super) fn review(kit: &Path, memory_kib: u32) -> Result<Vec<String>> {
    let path = kit.join("host_include/conf.mk");
    let settings = fs::read_to_string(&path);
    judge(&settings.with_context(|| format!("cannot read {}", path.display()))?, memory_kib)
}

fn judge(settings: &str, memory_kib: u32) -> Result<Vec<String>> {
    let get =
        |name: &str| settings.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
    let is_on = |name: &str| get(name) == Some("y");
    let number = |name: &str| get(name).and_then(|value| value.parse::<u32>().ok());
    ensure!(is_on("CFG_SYSTEM_PTA"), "the application needs an OP-TEE with CFG_SYSTEM_PTA=y");

    let mut warnings = Vec::new();
    if is_on("CFG_WITH_SOFTWARE_PRNG") {
        warnings.push(
            "this OP-TEE has CFG_WITH_SOFTWARE_PRNG=y. Unless its platform seeds that from hardware, \
             the application's keys can repeat after a boot, so do not enrol it with --real"
                .into(),
        );
    }
    let threads = number("CFG_NUM_THREADS").unwrap_or(2);
    if threads < 2 {
        warnings.push("this OP-TEE has CFG_NUM_THREADS=1, so workers take turns".into());
    }
    // Without LPAE, tables and their number differ.
    if is_on("CFG_WITH_LPAE") && !is_on("CFG_CORE_PREALLOC_EL0_TBLS") {
        // By default this is an expression.
        let tables = number("CFG_PGT_CACHE_ENTRIES").unwrap_or(2 * threads);
        let needed = (memory_kib + BESIDE_KIB).div_ceil(TABLE_KIB);
        let lack = |what: &str| {
            format!(
                "a worker needs up to {needed} of this OP-TEE's {tables} page tables, so {what}. Give \
                 less --memory-kib, or build OP-TEE with CFG_CORE_PREALLOC_EL0_TBLS=y or a larger \
                 CFG_PGT_CACHE_ENTRIES"
            )
        };
        ensure!(needed <= tables, lack("it would run out of memory"));
        warnings.extend((2 * needed > tables).then(|| lack("two would take turns")));
    }
    Ok(warnings)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEFAULTS: &str = "CFG_NUM_THREADS=2\nCFG_PGT_CACHE_ENTRIES=(2 * 2)\nCFG_SYSTEM_PTA=y\n\
                            CFG_WITH_LPAE=y\nCFG_WITH_SOFTWARE_PRNG=y\n";

    #[test]
    fn each_default_that_hurts_is_named() {
        let warnings = judge(DEFAULTS, 4096).unwrap();
        assert!(warnings[0].contains("SOFTWARE_PRNG") && warnings[1].contains("take turns"));
        assert!(judge(DEFAULTS, 6144).unwrap_err().to_string().contains("5 of this OP-TEE's 4"));
        assert!(judge(&DEFAULTS.replace("PTA=y", "PTA=n"), 1024).is_err());

        let hardware = DEFAULTS.replace("PRNG=y", "PRNG=n");
        assert!(judge(&hardware.replace("(2 * 2)", "8"), 4096).unwrap().is_empty());
        assert!(judge(&(hardware + "CFG_CORE_PREALLOC_EL0_TBLS=y"), 1 << 20).unwrap().is_empty());
    }
}
