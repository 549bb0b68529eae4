//! Why a TEE's device cannot be used, found before a library fails on it with no cause.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::path::Path;

/// A device that a back end opens.
#[derive(Clone, Copy, Debug)]
pub struct Device {
    /// Where Linux puts it.
    pub path: &'static str,
    /// What makes it appear.
    needs: &'static str,
    is_mapped_as_code: bool,
}

/// A device cannot be used. The text says how to mend that.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct DeviceError(String);

impl Device {
    /// Linux's driver for enclaves.
    pub const SGX: Self = Self {
        path: "/dev/sgx_enclave",
        needs: "a processor with SGX, enabled in its firmware, and Linux 5.11 or later",
        is_mapped_as_code: true,
    };

    /// Linux's driver for OP-TEE.
    pub const OPTEE: Self = Self {
        path: "/dev/tee0",
        needs: "OP-TEE in the board's firmware and device tree, and Linux's module optee",
        is_mapped_as_code: false,
    };

    /// Checks that it exists.
    pub fn find(&self) -> Result<(), DeviceError> {
        fs::metadata(self.path).map(drop).map_err(|error| self.explain(&error))
    }

    /// Checks that this process can use it.
    pub fn check(&self) -> Result<(), DeviceError> {
        let file = OpenOptions::new().read(true).write(true).open(self.path);
        file.map_err(|error| self.explain(&error))?;
        // It opens on such a mount, and the first page of code then fails with EPERM.
        if self.is_mapped_as_code && is_noexec(self.path.as_ref()) {
            return Err(DeviceError(format!(
                "{} is on a mount with noexec, where no enclave can load: run `mount -o remount,exec \
                 /dev`, and give a systemd unit PrivateDevices=no",
                self.path
            )));
        }
        Ok(())
    }

    fn explain(&self, error: &io::Error) -> DeviceError {
        let Self { path, needs, .. } = self;
        DeviceError(match error.kind() {
            ErrorKind::NotFound => format!(
                "this machine has no {path}: it needs {needs}. A container must be given the device"
            ),
            ErrorKind::PermissionDenied => format!(
                "this user cannot open {path}: join the group that `ls -l {path}` shows. A container \
                 or a systemd unit must also allow the device"
            ),
            _ => format!("cannot open {path}: {error}"),
        })
    }
}

#[cfg(target_os = "linux")]
fn is_noexec(path: &Path) -> bool {
    use rustix::fs::{StatVfsMountFlags, statvfs};
    statvfs(path).is_ok_and(|mount| mount.f_flag.contains(StatVfsMountFlags::NOEXEC))
}

#[cfg(not(target_os = "linux"))]
fn is_noexec(_: &Path) -> bool {
    false
}
