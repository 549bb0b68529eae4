//! Collateral for the real quotes that `dcap-qvl` ships, from a file and from stand-in services.

use std::process::Command;

use circlegame::{Collateral, CollateralService, UnixTime};
use circlegame_audit::fixtures::{QuoteSample, SGX_SAMPLE, TDX_5_SAMPLE, TDX_SAMPLE};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;

use super::stand_in::{Credentials, INTEL, StandIn, routes};
use crate::support::{Desk, free_address};

const ENCLAVE: [&str; 3] = ["sgx", "processor", "00A067110000"];
const GUEST: [&str; 3] = ["tdx", "platform", "B0C06F000000"];

fn json(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap()
}

fn fetch(source: Collateral, sample: QuoteSample) -> Result<Value, String> {
    let collateral = source.for_quote(&sample.read()[0], sample.time);
    collateral.map(|bytes| json(&bytes)).map_err(|error| error.to_string())
}

#[test]
fn intels_service_is_asked_for_the_early_stream_and_has_no_route_for_the_roots_list() {
    let (desk, (credentials, authority)) = (Desk::new(), Credentials::issued());
    desk.write("ca.crt", authority);
    for (sample, platform) in [(SGX_SAMPLE, ENCLAVE), (TDX_SAMPLE, GUEST)] {
        let [_, collateral] = sample.read();
        let intel = StandIn::start(routes(&collateral, platform, false), &credentials);
        let service = CollateralService::intel().certificate(desk.path("ca.crt"));
        let service = service.proxy(format!("http://127.0.0.1:{}", intel.port));
        for (service, stream) in
            [(service.clone(), "early"), (service.standard_stream(), "standard")]
        {
            assert_eq!(fetch(Collateral::Service(service), sample), Ok(json(&collateral)));
            let asked = std::mem::take(&mut *intel.asked.lock().unwrap());
            let is_of_stream =
                |it: &&String| it.starts_with(INTEL) && it.ends_with(&format!("update={stream}"));
            assert_eq!(asked.iter().filter(is_of_stream).count(), 2, "{asked:?}");

            let chain = json(&collateral)["tcb_info_issuer_chain"].as_str().unwrap().to_owned();
            let root = CertificateDer::pem_slice_iter(chain.as_bytes()).last().unwrap().unwrap();
            let point = format!("https://{}", asked.last().unwrap());
            assert!(String::from_utf8_lossy(&root).contains(&point), "{point}");
        }
    }
}

#[test]
fn a_pccs_is_trusted_by_its_own_certificate_alone_and_asked_without_a_proxy() {
    let (desk, own, [_, collateral]) = (Desk::new(), Credentials::self_signed(), SGX_SAMPLE.read());
    let (issued, authority) = Credentials::issued();
    desk.write("own.crt", own.0.replace('\n', "\r\n"));
    desk.write("other.crt", Credentials::self_signed().0);
    desk.write("ca.crt", authority);
    desk.write("key.pem", &own.1);
    let ask = |credentials: &Credentials, host: &str, trusted: &str| {
        let pccs = StandIn::start(routes(&collateral, ENCLAVE, true), credentials);
        let url = format!("https://{host}:{}/sgx/certification/v4/", pccs.port);
        let service = CollateralService::new(url).proxy(format!("http://{}", free_address()));
        fetch(Collateral::Service(service.certificate(desk.path(trusted))), SGX_SAMPLE)
    };
    for host in ["localhost", "127.0.0.1"] {
        assert_eq!(ask(&own, host, "own.crt"), Ok(json(&collateral)));
    }
    let impostor = Credentials(own.0.clone(), Credentials::self_signed().1);
    for (credentials, trusted, cause) in [
        (&own, "other.crt", "certificate is not trusted"),
        (&impostor, "own.crt", "BadSignature"),
        (&issued, "ca.crt", "not valid for name"),
        (&own, "key.pem", "key.pem: it holds no certificate"),
        (&own, "absent.crt", "absent.crt"),
    ] {
        let error = ask(credentials, "localhost", trusted).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_file_loses_its_platforms_certificate_and_its_faults_are_named() {
    let (desk, [quote, collateral]) = (Desk::new(), TDX_SAMPLE.read());
    let file = || Collateral::File(desk.path("collateral.json"));
    assert!(fetch(file(), TDX_SAMPLE).unwrap_err().contains("collateral.json: No such file"));

    // As if another machine of the same model had fetched it.
    let (mut foreign, field) = (json(&collateral), "pck_certificate_chain");
    foreign[field] = json(&TDX_5_SAMPLE.read()[1])[field].clone();
    assert!(foreign[field].is_string());
    desk.write("collateral.json", foreign.to_string());
    assert_eq!(fetch(file(), TDX_SAMPLE), Ok(json(&collateral)));

    let late = file().for_quote(&quote, UnixTime(TDX_SAMPLE.time.0 + 365 * 86_400));
    assert!(late.unwrap_err().to_string().to_lowercase().contains("expired"));
    assert!(fetch(file(), SGX_SAMPLE).unwrap_err().contains("collateral.json gave at"));
}

/// With the sample's quote in `quote`, and a PCCS that has its collateral. Returns the command's words.
fn pccs_command(desk: &Desk, credentials: &Credentials) -> String {
    let [quote, collateral] = SGX_SAMPLE.read();
    desk.write("quote", quote);
    desk.write("file.crt", &credentials.0);
    let pccs = StandIn::start(routes(&collateral, ENCLAVE, true), credentials);
    format!("collateral quote --output out.json --pccs https://localhost:{}", pccs.port)
}

#[test]
fn expired_collateral_does_not_replace_a_file() {
    let desk = Desk::new();
    let command = pccs_command(&desk, &Credentials::self_signed());
    desk.write("out.json", "earlier");
    desk.run(&format!("{command} --pccs-certificate file.crt")).fails_with("xpired");
    desk.run(&command).fails_with("pin a PCCS's own with --pccs-certificate");
    desk.run(&command.replace("quote", "apps.pub")).fails_with("that is no quote");
    assert_eq!(desk.read("out.json"), b"earlier");
}

#[test]
#[ignore = "needs faketime and openssl"]
fn existing_software_makes_the_certificate_of_a_pccs_that_the_command_can_use() {
    let desk = Desk::new();
    let run = |words: &str, variables: &[(&str, &str)]| {
        let mut words = words.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(desk.path("")).envs(variables.iter().copied());
        let output = command.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    // The steps of Intel's installer.
    run("openssl genrsa -out private.pem 2048", &[]);
    run("openssl req -new -key private.pem -out csr.pem -subj /CN=PCCS", &[]);
    let certificate = run("openssl x509 -req -days 365 -in csr.pem -signkey private.pem", &[]);
    let key = String::from_utf8(desk.read("private.pem")).unwrap();
    let command = pccs_command(&desk, &Credentials(certificate, key));

    let proxy = format!("http://{}", free_address());
    for variable in ["CIRCLEGAME_PCCS_CERTIFICATE", "SSL_CERT_FILE"] {
        desk.write("out.json", "earlier");
        let command = format!("faketime 2025-06-27 {} {command}", env!("CARGO_BIN_EXE_circlegame"));
        let summary = run(&command, &[(variable, "file.crt"), ("HTTPS_PROXY", &proxy)]);
        assert!(summary.contains("evaluation 17, of 2024-03-13"), "{summary}");
        assert!(summary.contains("warning: Intel's TCB evaluation 17 is 47"), "{summary}");
        assert_eq!(json(&desk.read("out.json")), json(&SGX_SAMPLE.read()[1]));
    }
}
