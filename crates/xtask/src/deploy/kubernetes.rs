//! Applies the manifests to a real API server on loopback. Its controllers make the pods, but there
//! is no node to run them.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Cmd, Shell, cmd};

use crate::setup::{cached, conda_install};
use crate::shell::{Background, require, root, shell};
use crate::user::free_ports;

const VERSION: &str = "1.34.3";

/// Each manifest, and the pods that each of its Services must select.
const MANIFESTS: [(&str, &[usize]); 3] =
    [("kubernetes", &[2]), ("kubernetes-sgx", &[2]), ("kubernetes-shards", &[2, 2])];

/// `serve --drain-timeout`, by default.
const DRAIN_SECONDS: u64 = 20;

pub(super) fn check() -> Result<()> {
    let tools = cached(&format!("kubernetes-{VERSION}"), |folder| {
        require("micromamba", "your package manager")?;
        conda_install(
            folder,
            &format!("kubernetes-server={VERSION} kubernetes-client={VERSION} etcd=3.4"),
        )
    })?;
    let (sh, tools) = (shell()?, tools.join("env/bin"));
    let folder = sh.create_temp_dir()?;
    sh.change_dir(folder.path());
    let kubectl = |words: &str| {
        let words = words.split_whitespace();
        cmd!(sh, "{tools}/kubectl --kubeconfig=config --cache-dir=cache {words...}").quiet()
    };
    let _cluster = start(&sh, &tools, &kubectl)?;

    for (name, selected) in MANIFESTS {
        kubectl(&format!("create namespace {name}")).run()?;
        // Pods that break the strictest standard are then refused.
        kubectl(&format!("label namespace {name} pod-security.kubernetes.io/enforce=restricted"))
            .run()?;
        let file = root().join(format!("deploy/{name}.yaml"));
        kubectl(&format!("-n {name} apply --validate=strict --warnings-as-errors -f"))
            .arg(file)
            .run()?;

        let get = |what: &str| -> Result<Vec<Value>> {
            let list: Value =
                serde_json::from_str(&kubectl(&format!("-n {name} get {what} -o json")).read()?)?;
            list["items"].as_array().cloned().context("kubectl listed nothing")
        };
        let total: usize = selected.iter().sum();
        let made = eventually(|| get("pods").is_ok_and(|pods| pods.len() == total));
        made.with_context(|| kubectl(&format!("-n {name} get events")).read().unwrap_or_default())?;
        let pods = get("pods")?;
        pods.iter().try_for_each(check_pod).with_context(|| format!("in {name}.yaml"))?;
        let count = |service: &Value| {
            let selector = service["spec"]["selector"].as_object().into_iter().flatten();
            let is_selected = |pod: &&Value| {
                selector.clone().all(|(key, it)| pod["metadata"]["labels"][key] == *it)
            };
            pods.iter().filter(is_selected).count()
        };
        let counts: Vec<_> = get("services")?.iter().map(count).collect();
        ensure!(counts == selected, "the Services of {name}.yaml select {counts:?} pods");
        println!("deploy: Kubernetes {VERSION} took {name}.yaml, and made its {total} pods");
    }
    Ok(())
}

fn check_pod(pod: &Value) -> Result<()> {
    let (spec, container) = (&pod["spec"], &pod["spec"]["containers"][0]);
    let pause = container["lifecycle"]["preStop"]["exec"]["command"][1].as_str();
    let pause: u64 = pause.context("a pod would stop before its endpoint is gone")?.parse()?;
    let grace = spec["terminationGracePeriodSeconds"].as_u64();
    ensure!(grace > Some(pause + DRAIN_SECONDS), "a pod would be killed as it drains");

    let mut variables = container["env"].as_array().into_iter().flatten();
    if variables.any(|it| it["name"] == "CIRCLEGAME_BACKEND" && it["value"] == "sgx") {
        let has_all = container["resources"]["limits"]["sgx.intel.com/epc"].is_string()
            && pod["metadata"]["annotations"]["sgx.intel.com/quote-provider"] == "aesmd"
            && spec["securityContext"]["supplementalGroups"].is_array();
        ensure!(has_all, "a pod lacks what Intel's device plugin needs");
    }
    Ok(())
}

/// etcd, the API server and the controllers, in the reverse of the order in which they start.
fn start<'a>(
    sh: &'a Shell,
    tools: &Path,
    kubectl: &dyn Fn(&str) -> Cmd<'a>,
) -> Result<[Background; 3]> {
    let [store, peers, api] = free_ports()?.map(|port| port.to_string());
    let logged =
        |name: &str| cmd!(sh, "sh -c 'exec \"$@\" > \"$0\".log 2>&1' {name} {tools}/{name}");
    let (store, peers) = (format!("http://127.0.0.1:{store}"), format!("http://127.0.0.1:{peers}"));
    let etcd = Background::start(logged("etcd").args([
        format!("--listen-client-urls={store}"),
        format!("--advertise-client-urls={store}"),
        format!("--listen-peer-urls={peers}"),
        format!("--initial-advertise-peer-urls={peers}"),
        format!("--initial-cluster=default={peers}"),
    ]))?;

    let token = cmd!(sh, "openssl rand -hex 16").read()?;
    sh.write_file("tokens", format!("{token},admin,admin,system:masters\n"))?;
    cmd!(sh, "openssl genrsa -out accounts.pem 2048").quiet().run()?;
    let flags = format!(
        "--etcd-servers={store} --bind-address=127.0.0.1 --secure-port={api} --cert-dir=. \
         --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --token-auth-file=tokens \
         --authorization-mode=RBAC --service-cluster-ip-range=10.0.0.0/24 \
         --service-account-issuer=test --service-account-key-file=accounts.pem \
         --service-account-signing-key-file=accounts.pem"
    );
    let server = Background::start(logged("kube-apiserver").args(flags.split_whitespace()))?;
    let config = serde_json::json!({
        "clusters": [{"name": "test", "cluster": {
            "server": format!("https://127.0.0.1:{api}"), "certificate-authority": "apiserver.crt",
        }}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    });
    sh.write_file("config", config.to_string())?;
    eventually(|| kubectl("get --raw /readyz").output().is_ok())
        .with_context(|| sh.read_file("kube-apiserver.log").unwrap_or_default())?;

    let controllers = logged("kube-controller-manager")
        .args(["--kubeconfig=config", "--secure-port=0", "--leader-elect=false"])
        .arg("--controllers=deployment,replicaset,serviceaccount");
    Ok([Background::start(controllers)?, server, etcd])
}

fn eventually(holds: impl Fn() -> bool) -> Result<()> {
    let mut tries = (0..360).map(|_| {
        std::thread::sleep(Duration::from_millis(500));
        holds()
    });
    ensure!(tries.any(|held| held), "it did not come to pass within three minutes");
    Ok(())
}
