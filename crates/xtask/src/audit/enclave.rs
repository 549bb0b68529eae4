//! What only an SGX enclave needs checked.

use anyhow::{Result, ensure};

use super::listing::{Function, Listing};

/// The instructions that raise an exception in an enclave, from Intel's manual. `rdtsc` does so
/// only before SGX2. `int3` is allowed, and fills the gaps between functions.
const ILLEGAL: &str = "cpuid getsec rdpmc rdtsc rdtscp sgdt sidt sldt str vmcall vmfunc in ins insb \
    insw insl out outs outsb outsw outsl lcall ljmp lret lretq int into iret iretq lds les lfs lgs \
    lss syscall sysenter smsw encls";

/// The message for someone who runs the program outside SGX. The image leaves its section out.
const LEFT_OUT: [&str; 2] = ["elf_entry", ".text_no_sgx"];

/// On Fortanix's runtime, and on Intel's.
const ENTRIES: [&str; 2] = ["sgx_entry", "enclave_entry"];

fn illegal(function: &Function) -> Option<&str> {
    let mut mnemonics =
        function.instructions.iter().map(|instruction| instruction.mnemonic.as_str());
    mnemonics.find(|mnemonic| ILLEGAL.split_whitespace().any(|illegal| illegal == *mnemonic))
}

/// Checks every function in the image, reachable or not, so that no path is missed.
pub(super) fn check_legal(enclave: &Listing, subject: &Listing) -> Result<()> {
    let canary =
        subject.functions.values().find(|f| f.name.ends_with("canaries::x86::illegal_in_enclave"));
    ensure!(
        canary.and_then(illegal) == Some("cpuid"),
        "the canary illegal_in_enclave was not caught"
    );

    let is_in_image =
        |function: &&Function| !LEFT_OUT.iter().any(|name| function.name.starts_with(name));
    let functions: Vec<_> = enclave.functions.values().filter(is_in_image).collect();
    ensure!(
        functions.iter().any(|function| ENTRIES.contains(&function.name.as_str())),
        "found no enclave to check"
    );
    let found = functions.iter().filter_map(|f| Some(format!("{} in {}", illegal(f)?, f.name)));
    let found: Vec<_> = found.collect();
    ensure!(found.is_empty(), "the enclave has illegal instructions: {found:?}");
    println!("disassembly: no illegal instruction in the enclave's {} functions", functions.len());
    Ok(())
}

/// Checks that `ring`'s assembly is linked, and that the hardening is where it was asked for.
pub(super) fn check_hardening(enclave: &Listing, is_hardened: bool) -> Result<()> {
    for part in [
        "aes_gcm_enc_update_vaes_avx2",
        "aesni_gcm_encrypt",
        "circlegame_oblivious::kernel::avx2::",
    ] {
        let functions = enclave.functions.values().filter(|function| function.name.contains(part));
        let code: Vec<_> = functions.flat_map(|function| &function.instructions).collect();
        ensure!(!code.is_empty(), "the enclave has no {part}");
        let count =
            |mnemonic: &str| code.iter().filter(|i| i.mnemonic.starts_with(mnemonic)).count();
        // Both builds put a fence before each indirect jump and call, and so before each return.
        let is_fenced = count("lfence")
            > code.iter().filter(|i| i.operands.starts_with('*')).count() + count("ret");
        ensure!(is_fenced == is_hardened, "{part} has {} fences", count("lfence"));
    }
    Ok(())
}
