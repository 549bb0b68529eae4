//! What a machine needs before a trusted application can start. Any build can check these.

use anyhow::{Result, bail, ensure};
use circlegame_host::Device;

use super::Steps;
use crate::backend::Name;
use crate::terminal::note;

const AESM_SOCKET: &str = "/var/run/aesmd/aesm.socket";

/// Names the hardware back end that such a processor could have.
pub(super) fn suggest(cpuinfo: &str) -> Name {
    let (backend, word) = [(Name::Tdx, "tdx"), (Name::Trustzone, "trustzone")]
        .into_iter()
        .find(|(backend, _)| processor(*backend, cpuinfo).is_ok())
        .unwrap_or((Name::Sgx, "sgx"));
    note(format_args!("Checking for --backend {word}, which `serve` must be given too."));
    backend
}

pub(super) fn check(backend: Name, cpuinfo: &str, steps: &mut Steps) {
    steps.check("processor", processor(backend, cpuinfo));
    match backend {
        // Its back end checks the kernel's files as it starts.
        Name::Tdx => {}
        Name::Trustzone => device(Device::OPTEE, steps),
        _ => {
            device(Device::SGX, steps);
            steps.check("AESM", aesm());
        }
    }
}

fn device(device: Device, steps: &mut Steps) {
    let path = device.path;
    let found = device.find().map(|()| format!("{path} exists"));
    if steps.check("device", found.map_err(Into::into)).is_some() {
        let usable = device.check().map(|()| format!("this user can use {path}"));
        steps.check("permissions", usable.map_err(Into::into));
    }
}

fn processor(backend: Name, cpuinfo: &str) -> Result<String> {
    let flags =
        cpuinfo.lines().find(|line| line.starts_with("flags") || line.starts_with("Features"));
    let has = |flag: &str| flags.is_some_and(|flags| flags.split_whitespace().any(|it| it == flag));
    Ok(match backend {
        Name::Tdx => {
            ensure!(
                has("tdx_guest"),
                "this is no TDX guest: pick a confidential VM on Intel's processors. SEV-SNP will not do"
            );
            "this is a TDX guest".into()
        }
        Name::Trustzone => {
            ensure!(
                has("asimd"),
                "this is no 64-bit Arm processor with NEON: run this on the board"
            );
            let has_crypto = ["aes", "pmull", "sha2"].into_iter().all(has);
            let flags = [(has("dit"), " --dit"), (has_crypto, " --crypto-extensions")];
            match flags.map(|(is_there, flag)| if is_there { flag } else { "" }).concat() {
                none if none.is_empty() => "Arm with NEON".into(),
                flags => format!("Arm with NEON; build the application with{flags}"),
            }
        }
        _ if !has("sgx") => bail!(
            "Linux sees no SGX: it needs an Intel processor that has it, enabled in the firmware or \
             offered by the hypervisor"
        ),
        _ if !has("sgx_lc") => {
            bail!("it lacks flexible launch control: unlock that in the firmware")
        }
        _ if !has("avx2") => bail!("it lacks AVX2, which the enclave needs"),
        _ => "it has SGX, flexible launch control and AVX2".into(),
    })
}

fn aesm() -> Result<String> {
    #[cfg(unix)]
    let reached = std::os::unix::net::UnixStream::connect(AESM_SOCKET);
    #[cfg(not(unix))]
    let reached = std::fs::metadata(AESM_SOCKET);
    if let Err(error) = reached {
        bail!(
            "cannot reach {AESM_SOCKET}: {error}. Install Intel's sgx-aesm-service, \
             libsgx-aesm-ecdsa-plugin, libsgx-aesm-quote-ex-plugin and libsgx-dcap-default-qpl, and \
             start aesmd"
        );
    }
    Ok(format!("it listens at {AESM_SOCKET}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_back_end_suits_the_processor() {
        let lines = ["flags\t: avx2", "flags\t: avx2 tdx_guest", "Features\t: asimd"];
        assert!(lines.map(suggest) == [Name::Sgx, Name::Tdx, Name::Trustzone]);
    }

    #[test]
    fn what_a_processor_lacks_or_offers_is_named() {
        for (backend, line, is_fit, words) in [
            (Name::Sgx, "flags\t: avx2 sgx sgx_lc", true, "has SGX"),
            (Name::Teaclave, "flags\t: avx2 sgx_lc", false, "sees no SGX"),
            (Name::Sgx, "flags\t: avx2 sgx", false, "launch control"),
            (Name::Sgx, "flags\t: avx sgx sgx_lc", false, "AVX2"),
            (Name::Tdx, "flags\t: avx2 tdx_guest", true, "TDX guest"),
            (Name::Tdx, "flags\t: avx2 tdx_host_platform", false, "no TDX guest"),
            (Name::Trustzone, "Features\t: asimd aes dit", true, "with --dit"),
            (Name::Trustzone, "Features\t: asimd aes pmull sha2", true, "with --crypto-extensions"),
            (Name::Trustzone, "flags\t: avx2", false, "no 64-bit Arm"),
        ] {
            let outcome = processor(backend, &format!("processor\t: 0\n{line}\n"));
            assert_eq!(outcome.is_ok(), is_fit, "{line}");
            assert!(outcome.unwrap_or_else(|error| error.to_string()).contains(words), "{line}");
        }
    }
}
