//! Linux beside OP-TEE, under QEMU.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use xshell::cmd;

use super::debian::{self, LIBRARIES};
use crate::setup::empty_folder;
use crate::shell::{Background, find, shell};

/// In the order in which they depend on each other.
const MODULES: [&str; 5] = ["tee", "optee", "failover", "net_failover", "virtio_net"];

/// Generous, since QEMU emulates every instruction.
const TIMEOUT: Duration = Duration::from_secs(1800);

/// A guest's files, before it boots.
pub(super) struct Image {
    folder: PathBuf,
}

impl Image {
    pub(super) fn new(folder: &Path) -> Result<Self> {
        let sh = shell()?;
        let system = debian::system()?;
        let image = Self { folder: folder.into() };
        empty_folder(folder)?;
        for name in [
            "usr/bin",
            LIBRARIES,
            "usr/lib/optee_armtz",
            "dev",
            "proc",
            "sys",
            "tmp",
            "mod",
            "var/lib/tee",
        ] {
            fs::create_dir_all(image.path(name))?;
        }
        symlink("usr/lib", image.path("lib"))?;
        symlink("usr/bin", image.path("bin"))?;
        image.add(&system.join("usr/bin/busybox"), "bin/busybox")?;
        image.add(&system.join("usr/sbin/tee-supplicant"), "bin/tee-supplicant")?;
        image.add(
            &system.join(LIBRARIES).join("ld-linux-aarch64.so.1"),
            "lib/ld-linux-aarch64.so.1",
        )?;
        for library in ["libc.so.6", "libm.so.6", "libgcc_s.so.1", "libteec.so.2"] {
            image.add(&system.join(LIBRARIES).join(library), &format!("{LIBRARIES}/{library}"))?;
        }
        for module in MODULES {
            let packed = find(&system.join("usr/lib/modules"), &format!("/{module}.ko.xz"))?;
            let unpacked = cmd!(sh, "xz -dc {packed}").output()?.stdout;
            fs::write(image.path(&format!("mod/{module}.ko")), unpacked)?;
        }
        Ok(image)
    }

    /// Where a file of the guest is on this machine.
    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.join("root").join(name)
    }

    pub(super) fn add(&self, file: &Path, name: &str) -> Result<()> {
        Ok(fs::copy(file, self.path(name)).map(drop)?)
    }

    /// Boots on one of QEMU's processors, and runs a shell script, which calls `start_tee` when it
    /// wants OP-TEE's driver. Each port of this machine's loopback leads to the same port of the
    /// guest. The guest can reach nothing.
    pub(super) fn boot(
        &self,
        firmware: &Path,
        cpu: &str,
        script: &str,
        ports: &[u16],
    ) -> Result<Guest> {
        let init = format!(
            "#!/bin/busybox sh
            /bin/busybox --install -s /bin
            mount -t devtmpfs dev /dev; mount -t proc proc /proc; mount -t sysfs sys /sys
            start_tee() {{
                for module in {}; do insmod /mod/$module.ko; done
                ip address add 10.0.2.15/24 dev eth0; ip link set eth0 up
                tee-supplicant -d
            }}
            (set -e; {script})
            poweroff -f\n",
            MODULES.join(" "),
        );
        fs::write(self.path("init"), init)?;
        fs::set_permissions(self.path("init"), PermissionsExt::from_mode(0o755))?;
        let sh = shell()?;
        sh.change_dir(self.path(""));
        let folder = &self.folder;
        let files = cmd!(sh, "find .").read()?;
        cmd!(sh, "cpio -o -H newc --quiet -O {folder}/initrd").stdin(files + "\n").quiet().run()?;

        let kernel = find(&debian::system()?.join("boot"), "/vmlinuz-")?;
        let forwards: String =
            ports.iter().map(|port| format!(",hostfwd=tcp:127.0.0.1:{port}-:{port}")).collect();
        let log = folder.join("normal.log");
        // `wait_for` must not read an earlier boot's console.
        sh.remove_path(&log)?;
        let qemu = cmd!(
            sh,
            "qemu-system-aarch64 -machine virt,secure=on,gic-version=3 -cpu {cpu} -smp 2 -m 1024
             -no-reboot -display none -monitor none -serial file:{log} -serial file:{folder}/secure.log
             -device virtio-net-pci,netdev=net,romfile= -netdev user,id=net,restrict=on{forwards}
             -bios {firmware} -kernel {kernel} -initrd {folder}/initrd
             -append 'console=ttyAMA0 quiet panic=-1'"
        );
        Ok(Guest { qemu: Background::start(qemu)?, log })
    }
}

/// A running guest. Dropping it stops it.
pub(super) struct Guest {
    qemu: Background,
    log: PathBuf,
}

impl Guest {
    /// Returns all that the console has shown, once that includes `text`.
    pub(super) fn wait_for(&mut self, text: &str) -> Result<String> {
        let start = Instant::now();
        loop {
            let has_ended = self.qemu.has_ended()?;
            let console =
                String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).replace('\r', "");
            if console.contains(text) {
                return Ok(console);
            } else if has_ended {
                bail!("the guest stopped before it showed {text:?}:\n{console}");
            }
            ensure!(start.elapsed() < TIMEOUT, "the guest never showed {text:?}:\n{console}");
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}
