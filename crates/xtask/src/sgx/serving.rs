//! A server with an enclave, as its operator and an ordinary client meet it.

use std::io::{self, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use circlegame_core::Engine;
use xshell::{Cmd, Shell};

use super::enclave::SignedEnclave;
use crate::shell::{Background, shell};
use crate::user::{User, free_ports};

const ENTRIES: u64 = 1_000_000;

pub(super) struct Server {
    folder: PathBuf,
    /// Where it finds its shared libraries.
    libraries: Option<PathBuf>,
    user: User,
}

impl Server {
    /// Puts the program, a dictionary and a client into a folder.
    pub(super) fn new(program: &Path, folder: &Path, libraries: Option<PathBuf>) -> Result<Self> {
        // A build with other features would replace it.
        shell()?.copy_file(program, folder.join("server"))?;
        User::write_dictionary(&folder.join("list.cgd"), ENTRIES)?;
        Ok(Self { folder: folder.into(), libraries, user: User::new(folder)? })
    }

    fn serve<'a>(&self, sh: &'a Shell, backend: &str) -> Cmd<'a> {
        sh.change_dir(&self.folder);
        let serve =
            sh.cmd(self.folder.join("server")).args(["serve", "list.cgd", "--backend", backend]);
        serve.envs(self.libraries.iter().map(|folder| ("LD_LIBRARY_PATH", folder)))
    }

    pub(super) fn serve_and_query(
        &self,
        backend: &str,
        enclave: &SignedEnclave,
        engine: Engine,
    ) -> Result<()> {
        let ([port], sh, user) = (free_ports()?, shell()?, &self.user);
        let serve = self
            .serve(&sh, backend)
            .arg("--workers=2")
            .arg(format!("--listen=127.0.0.1:{port}"))
            .arg(format!("--engine={engine}"))
            .arg("--enclave")
            .arg(&enclave.image);
        let mut server = Background::start(serve)?;
        let is_up = (0..600).any(|_| {
            std::thread::sleep(Duration::from_millis(100));
            get(port, "/readyz").is_ok_and(|reply| reply.starts_with("HTTP/1.1 200"))
        });
        ensure!(is_up && !server.has_ended()?, "the server did not start");
        let (metrics, with_oram) =
            (get(port, "/metrics")?, if engine == Engine::AUTO { 2 } else { 0 });
        for gauge in ["workers_resident 2\n".into(), format!("workers_with_oram {with_oram}\n")] {
            ensure!(metrics.contains(&gauge), "the metrics lack {gauge}");
        }

        user.expect_answers(port, "--allow-simulated", ENTRIES - 2..ENTRIES + 2, ENTRIES)?;
        user.expect_answers(
            port,
            "--allow-simulated",
            ENTRIES - 50_000..ENTRIES + 50_000,
            ENTRIES,
        )?;
        user.expect_error(port, "", 0..1, &["only simulated"])?;
        user.write(
            "policy.toml",
            &format!("format = 1\n[[sgx]]\nmrenclave = '{}'", enclave.mrenclave),
        )?;
        user.expect_error(
            port,
            "--policy policy.toml --allow-simulated",
            0..1,
            &["evidence is simulated"],
        )?;
        println!(
            "{backend}: {engine} is right on a resident table, and the evidence counts as simulated"
        );
        Ok(())
    }

    /// A back end for hardware must name the file that this machine lacks.
    pub(super) fn refuse_without(&self, backend: &str, file: &str) -> Result<()> {
        if Path::new(file).exists() {
            println!(
                "{backend}: skipped the error for a machine without {file}, since this one has it"
            );
            return Ok(());
        }
        let output = self.serve(&shell()?, backend).ignore_status().output()?;
        let message = String::from_utf8(output.stderr)?;
        ensure!(
            output.status.code() == Some(2) && message.contains(&format!("no {file}")),
            "{message}"
        );
        println!("{backend}: without the hardware: {}", message.trim());
        Ok(())
    }
}

/// The server's whole reply to a request for a page.
fn get(port: u16, path: &str) -> io::Result<String> {
    let mut stream = TcpStream::connect(("127.0.0.1", port))?;
    write!(stream, "GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")?;
    io::read_to_string(stream)
}
