//! OP-TEE, a guest system and firmware, from Debian 13's packages. They are unpacked into the
//! cache through a private apt state, and never installed.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

use super::cross::Cross;
use crate::setup::{cached, debian_packages, lock_package_managers};
use crate::shell::{find, shell};

const PACKAGES: &str =
    "optee-os optee-os-dev optee-client-dev libteec2 tee-supplicant busybox-static libc6 libgcc-s1";

const PLATFORM: &str = "vexpress-qemu_armv8a";

/// Where the guest keeps its libraries.
pub(super) const LIBRARIES: &str = "usr/lib/aarch64-linux-gnu";

/// An apt program, pointed at the private state.
fn apt<'a>(sh: &'a Shell, program: &str, words: &str) -> Result<Cmd<'a>> {
    let state = cached("debian-13-apt", |state| {
        debian_packages("debian-archive-keyring")?;
        let _lock = lock_package_managers()?;
        // Only root can do this, and another user's apt may know a mirror already.
        cmd!(sh, "apt-get update -qq").ignore_status().run()?;
        let mirrors =
            cmd!(sh, "apt-get indextargets --format $(REPO_URI) 'Label: Debian'").read()?;
        let mirror = mirrors.lines().next().context("apt knows no Debian mirror")?;
        let key = "signed-by=/usr/share/keyrings/debian-archive-keyring.gpg";
        let sources =
            format!("deb [{key}] {mirror} trixie main\ndeb-src [{key}] {mirror} trixie main\n");
        fs::write(state.join("sources.list"), sources)?;
        fs::write(state.join("status"), "")?;
        for folder in ["lists/partial", "cache/archives/partial", "none"] {
            fs::create_dir_all(state.join(folder))?;
        }
        Ok(())
    })?;
    let mut apt = cmd!(sh, "{program} -o APT::Architecture=arm64 -o APT::Architectures=arm64");
    for (setting, name) in [
        ("Etc::SourceList", "sources.list"),
        ("Etc::SourceParts", "none"),
        ("State::Lists", "lists"),
        ("State::status", "status"),
        ("Cache", "cache"),
    ] {
        apt = apt.arg("-o").arg(format!("Dir::{setting}={}", state.join(name).display()));
    }
    Ok(apt.args(words.split_whitespace()))
}

/// The unpacked packages.
pub(super) fn system() -> Result<PathBuf> {
    let folder = cached("debian-13-arm64", |folder| {
        let sh = shell()?;
        sh.change_dir(folder);
        apt(&sh, "apt-get", "update -qq")?.run()?;
        let about = apt(&sh, "apt-cache", "show linux-image-arm64")?.read()?;
        let kernel =
            about.lines().find_map(|line| line.strip_prefix("Depends: ")?.split(' ').next());
        let download = format!("download -qq {PACKAGES} {}", kernel.context("no kernel package")?);
        apt(&sh, "apt-get", &download)?.run()?;
        for package in sh.read_dir(".")? {
            cmd!(sh, "dpkg -x {package} root").quiet().run()?;
            sh.remove_path(package)?;
        }
        Ok(())
    })?;
    Ok(folder.join("root"))
}

pub(super) fn dev_kit() -> Result<PathBuf> {
    Ok(system()?.join("usr/lib/optee-os-dev").join(PLATFORM))
}

/// `libteec` alone, laid out as `optee-teec` wants it. The guest's C library must stay off the
/// linker's path.
pub(super) fn client_export() -> Result<PathBuf> {
    let library = system()?.join(LIBRARIES).join("libteec.so");
    cached("optee-client", |folder| {
        fs::create_dir_all(folder.join("usr/lib"))?;
        Ok(fs::copy(library, folder.join("usr/lib/libteec.so")).map(drop)?)
    })
}

/// Trusted Firmware for QEMU, with OP-TEE and U-Boot inside. Debian's own build has no OP-TEE.
pub(super) fn firmware(cross: &Cross) -> Result<PathBuf> {
    let optee = system()?.join("usr/lib/optee").join(PLATFORM);
    let folder = cached("firmware", |folder| {
        debian_packages("dpkg-dev libssl-dev make u-boot-qemu")?;
        let sh = shell()?;
        sh.change_dir(folder);
        apt(&sh, "apt-get", "update -qq")?.run()?;
        apt(&sh, "apt-get", "source -qq --download-only arm-trusted-firmware")?.run()?;
        let description = find(folder, ".dsc")?;
        cmd!(sh, "dpkg-source -x {description} source").ignore_stdout().run()?;
        let prefix = cross.tool("");
        cmd!(
            sh,
            "make -C source -s -j2 all fip CROSS_COMPILE={prefix} PLAT=qemu SPD=opteed
             QEMU_USE_GIC_DRIVER=QEMU_GICV3 BL32_RAM_LOCATION=tdram BL32={optee}/tee-header_v2.bin
             BL32_EXTRA1={optee}/tee-pager_v2.bin BL32_EXTRA2={optee}/tee-pageable_v2.bin
             BL33=/usr/lib/u-boot/qemu_arm64/u-boot.bin"
        )
        .ignore_stdout()
        .run()?;
        sh.copy_file("source/build/qemu/release/qemu_fw.bios", "flash.bin")?;
        Ok(sh.remove_path("source")?)
    })?;
    Ok(folder.join("flash.bin"))
}
