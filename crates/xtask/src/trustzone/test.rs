//! `cargo xtask trustzone test`

use std::path::Path;

use anyhow::{Context, Result, ensure};
use circlegame_audit::fixtures::{dictionary, item};
use circlegame_audit::script::{Script, Setting};
use circlegame_core::Engine;
use uuid::Uuid;

use super::application::{Application, STACK_BYTES};
use super::cross::{Cross, qemu_user};
use super::debian;
use super::guest::{Guest, Image};
use crate::audit;
use crate::cargo::built;
use crate::setup::debian_packages;
use crate::shell::{root, shell};
use crate::user::{User, free_ports};

/// QEMU's board has 16 MiB of secure memory in all, and this many entries take 17.7.
const ENTRIES: u64 = 4_500_000;
const SECURE_MEMORY: u64 = 16 << 20;

const SMALL_TA: Uuid = Uuid::from_u128(1);
const CRASHING_TA: Uuid = Uuid::from_u128(2);
const ABSENT_TA: Uuid = Uuid::from_u128(99);
const DIT_TA: Uuid = Uuid::from_u128(3);
const DEFAULT_SIZE_TA: Uuid = Uuid::from_u128(4);
const LARGE_TA: Uuid = Uuid::from_u128(5);

/// QEMU's processors without and with data-independent timing. The second leaves out features that
/// are slow to emulate.
const CPU_WITHOUT_DIT: &str = "cortex-a57";
const CPU_WITH_DIT: &str = "max,sve=off,sme=off,pauth=off";

/// Slow to optimise, and outside the TEE. Nothing that the audit examines may be among them.
const UNOPTIMISED: &str = "chrono circlegame circlegame-client circlegame-dcap circlegame-host clap_builder \
    dcap-qvl dcap-qvl-webpki der encoding_rs idna jiff jiff-core rayon regex-syntax rustls \
    rustls-webpki tokio tracing-subscriber ureq x509-cert zip zstd-sys";

const PINNED: &str = "--policy board.toml --allow-simulated";

pub(super) fn run(cross: &Cross) -> Result<()> {
    debian_packages("qemu-system-arm qemu-user cpio xz-utils libc6-dev-arm64-cross")?;
    let sh = shell()?;
    Application::default()
        .cargo(&sh, cross, "clippy")?
        .args(["--all-features", "--", "-Dwarnings"])
        .run()?;

    let folder = root().join("target/trustzone-test");
    let [large, crashing] = free_ports()?;
    // In one build, since each would compile the kernels again.
    let unoptimised = UNOPTIMISED.split_whitespace();
    let cargo = cross
        .cargo(&sh, "build --workspace --features circlegame/trustzone")?
        .args(["--bin=circlegame", "--bin=subject", "--test=device", "--test=dit"])
        .args(["--test=gather", "--test=shuffled"])
        .args(
            unoptimised.map(|name| format!("--config=profile.release.package.{name}.opt-level=0")),
        )
        .env("OPTEE_CLIENT_EXPORT", debian::client_export()?);
    let [server, subject, device, dit, gather, shuffled] =
        built(cargo, ["circlegame", "subject", "device", "dit", "gather", "shuffled"])?;
    let image = fill_image(cross, &folder)?;
    image.add(&server, "bin/circlegame")?;
    image.add(&device, "bin/device")?;
    image.add(&dit, "bin/dit")?;
    let firmware = debian::firmware(cross)?;
    check_dit(&image, &firmware)?;

    let user = User::new(&folder)?;
    check_doctor(&image, &firmware, &user)?;
    let script = format!(
        "circlegame serve /small.cgd --backend trustzone || echo \"without a TEE: exit $?\"
        start_tee
        export SMALL_TA={SMALL_TA} AES_TA={CRASHING_TA} STACK_BYTES={STACK_BYTES}
        export DEFAULT_SIZE_TA={DEFAULT_SIZE_TA} LARGE_TA={LARGE_TA}
        DIT_TA={DIT_TA} dit without_dit
        device --test-threads 1 --nocapture
        echo '<policy>'; circlegame enrol 2>/dev/null; echo '</policy>'
        circlegame enrol --uuid {CRASHING_TA} 2>/dev/null | tail -n +2; echo '</more>'
        circlegame serve /large.cgd --backend trustzone --listen 0.0.0.0:{large} &
        circlegame serve /small.cgd --backend trustzone --listen 0.0.0.0:{crashing} --uuid {CRASHING_TA} &
        wait"
    );
    let mut guest = image.boot(&firmware, CPU_WITHOUT_DIT, &script, &[large, crashing])?;

    let console = guest.wait_for("</more>")?;
    let no_tee =
        console.contains("this machine has no OP-TEE") && console.contains("without a TEE: exit 2");
    ensure!(no_tee, "a machine without a TEE gave no clear error:\n{console}");
    println!("{}", between(&console, "without a TEE: exit 2", "<policy>")?.trim());
    let own = between(&console, "<policy>", "</policy>")?;
    let other = between(&console, "</policy>", "</more>")?;
    user.write("board.toml", &format!("{own}{other}"))?;
    user.write("real.toml", &own.replace("development", "real"))?;
    // The right UUID, with a device key that is real but another's.
    user.write(
        "wrong.toml",
        &format!(
            "format = 1\n{}",
            other.replace(&CRASHING_TA.to_string(), circlegame_ta::TRUSTZONE_UUID)
        ),
    )?;

    for port in [large, crashing] {
        guest.wait_for(&format!("serving at ws://0.0.0.0:{port}"))?;
    }
    query_from_outside(&user, large)?;
    survive_a_crash(&user, &mut guest, crashing)?;
    drop(guest);

    [gather, shuffled].iter().try_for_each(|test| qemu_user(&sh).arg(test).run())?;
    measure_stack(&subject)?;
    audit::aarch64(cross, &subject)?;
    println!("trustzone: passed");
    Ok(())
}

/// Boots a second guest, whose processor has data-independent timing.
fn check_dit(image: &Image, firmware: &Path) -> Result<()> {
    let script = format!("start_tee; SMALL_TA={SMALL_TA} DIT_TA={DIT_TA} dit with_dit");
    image.boot(firmware, CPU_WITH_DIT, &script, &[])?.wait_for("test result: ok. 1 passed")?;
    println!("trustzone: with --dit, data-independent timing is set, and outlasts system calls");
    Ok(())
}

/// Boots a guest that is mended step by step, and then serves with two workers.
fn check_doctor(image: &Image, firmware: &Path, user: &User) -> Result<()> {
    let [port] = free_ports()?;
    let script = format!(
        "doctor() {{ circlegame doctor --backend \"$@\" || echo \"exit $?\"; }}
        doctor trustzone
        touch /dev/sgx_enclave; mount -o remount,noexec /dev; doctor sgx
        start_tee
        mkdir /etc; echo guest:x:9:9::/:/bin/sh > /etc/passwd
        su guest -c 'circlegame doctor' || echo \"exit $?\"
        doctor trustzone --uuid {ABSENT_TA}
        doctor trustzone --workers 4
        doctor trustzone --workers 2 > /policy; echo '<policy>'; cat /policy; echo '</policy>'
        circlegame serve /small.cgd --backend trustzone --workers 2 --listen 0.0.0.0:{port}"
    );
    let mut guest = image.boot(firmware, CPU_WITHOUT_DIT, &script, &[port])?;
    let console = guest.wait_for("serving at")?;
    let runs: Vec<_> = console.split("exit 2").collect();
    let expected = [
        "error: device: this machine has no /dev/tee0",
        "error: permissions: /dev/sgx_enclave is on a mount with noexec",
        "error: permissions: this user cannot open /dev/tee0",
        "put it in /lib/optee_armtz",
        "CFG_CORE_PREALLOC_EL0_TBLS",
        "ok: workers: 2 workers gave right answers",
    ];
    let is_right =
        runs.len() == expected.len() && runs.iter().zip(expected).all(|(run, it)| run.contains(it));
    ensure!(is_right, "the doctor should have said {expected:#?}:\n{console}");
    println!("{}", between(runs[5], "\n", "</policy>")?);

    user.write("doctor.toml", between(&console, "<policy>", "</policy>")?)?;
    std::thread::scope(|scope| {
        let ask = || {
            user.expect_answers(
                port,
                "--policy doctor.toml --allow-simulated --timeout 5m",
                0..2000,
                100,
            )
        };
        let clients = [(); 2].map(|()| scope.spawn(ask));
        clients.into_iter().try_for_each(|client| client.join().expect("a client does not panic"))
    })?;
    println!(
        "trustzone: the doctor names five faults, and its policy suits a server with two workers"
    );
    Ok(())
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Result<&'a str> {
    let found = text.split_once(start).and_then(|(_, rest)| rest.split_once(end));
    Ok(found.with_context(|| format!("no {start} in:\n{text}"))?.0)
}

/// OP-TEE does not count the stack, so the same code is measured in an ordinary process.
fn measure_stack(subject: &Path) -> Result<()> {
    let (sh, mut depth) = (shell()?, 0);
    let on_auto = (Setting::resident(Engine::AUTO), 10_000);
    for (setting, entries) in [(Engine::ROUTED.into(), 100_000), on_auto] {
        let batches = [4500, 1].map(|len| (0..len).map(item).collect());
        let script = Script::record(&dictionary(0..entries, 1, 10), setting, &batches);
        let qemu = qemu_user(&sh).arg(subject).args(["stack", "neon"]).stdin(script.to_bytes());
        depth = qemu.read()?.trim().parse::<u32>().context("no stack depth")?.max(depth);
    }
    println!("measured: {depth} of {STACK_BYTES} bytes of stack were used");
    ensure!(depth <= STACK_BYTES / 10 * 9, "the stack has too little to spare");
    Ok(())
}

fn fill_image(cross: &Cross, folder: &Path) -> Result<Image> {
    let image = Image::new(folder)?;
    for application in [
        Application {
            uuid: SMALL_TA,
            memory_kib: 1024,
            test_probes: true,
            ..Application::default()
        },
        Application {
            uuid: CRASHING_TA,
            test_probes: true,
            crypto_extensions: true,
            // Room for the ORAM of `auto`, beside its successor.
            memory_kib: 5 << 10,
            ..Application::default()
        },
        Application { uuid: DIT_TA, test_probes: true, dit: true, ..Application::default() },
        Application { uuid: DEFAULT_SIZE_TA, test_probes: true, ..Application::default() },
        Application {
            uuid: LARGE_TA,
            test_probes: true,
            memory_kib: 10 << 10,
            ..Application::default()
        },
        Application::default(),
    ] {
        let signed = application.build(cross, folder)?.signed;
        image.add(&signed, &format!("lib/optee_armtz/{}.ta", application.uuid))?;
    }

    User::write_dictionary(&image.path("small.cgd"), 100)?;
    User::write_dictionary(&image.path("large.cgd"), ENTRIES)?;
    ensure!(
        image.path("large.cgd").metadata()?.len() > SECURE_MEMORY,
        "the dictionary fits in the TEE"
    );
    Ok(image)
}

fn query_from_outside(user: &User, port: u16) -> Result<()> {
    // More than one batch holds, so some wait for a later cycle.
    let slow = format!("{PINNED} --timeout 10m");
    user.expect_answers(port, &slow, ENTRIES - 40_000..ENTRIES + 40_000, ENTRIES)?;
    user.expect_answers(port, "--policy real.toml --timeout 10m", 0..1, ENTRIES)?;
    println!("trustzone: right answers for 80,000 queries, from a dictionary larger than the TEE");
    user.expect_error(
        port,
        "--policy wrong.toml --allow-simulated",
        0..1,
        &["does not pin this device"],
    )?;
    user.expect_error(port, "--policy board.toml", 0..1, &["--allow-simulated"])?;
    user.expect_error(port, "--allow-simulated", 0..1, &["--policy"])?;
    println!("trustzone: a wrong pin, a development board and a missing pin are refused");
    Ok(())
}

fn survive_a_crash(user: &User, guest: &mut Guest, port: u16) -> Result<()> {
    user.expect_answers(port, PINNED, 94..106, 100)?;
    // Each retry kills the application again, so the last cause is its death or its restart.
    let causes = ["its trusted application failed", "HTTP status 503"];
    user.expect_error(port, &format!("{PINNED} --timeout 10s"), 94..107, &causes)?;
    guest.wait_for("the trusted application died")?;
    let mut tries = (0..120).map(|_| {
        std::thread::sleep(std::time::Duration::from_millis(500));
        user.expect_answers(port, PINNED, 94..106, 100)
    });
    ensure!(tries.any(|outcome| outcome.is_ok()), "the server did not start the application again");
    println!("trustzone: a dead application fails its queries, and is started again");
    Ok(())
}
