//! What an operator of real hardware does first.

mod collateral;
mod stand_in;

use std::path::Path;

use crate::support::Desk;

#[test]
fn the_doctor_names_each_thing_that_a_machine_lacks_and_prints_no_policy() {
    let desk = Desk::new();
    for (backend, device) in [("sgx", "/dev/sgx_enclave"), ("trustzone --quiet", "/dev/tee0")] {
        let outcome = desk.run(&format!("doctor --backend {backend}")).fails_with("is not ready");
        assert_eq!(outcome.stdout, "");
        let lacks =
            outcome.stderr.contains(&format!("device: this machine has no {device}: it needs"));
        assert_eq!(lacks, !Path::new(device).exists(), "{outcome:?}");
    }
    assert!(
        desk.run("doctor").fails_with("is not ready").stderr.contains("Checking for --backend")
    );
    desk.run("doctor --backend sgx-emulated").fails_with("give --backend sgx");
    desk.run("doctor --backend trustzone --tcb-stream early").fails_with("collateral needs");
}
