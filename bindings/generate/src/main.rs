//! Runs `cbindgen` and `wasm-bindgen` in the versions of the lock file, so that nobody has to install
//! their commands.

use std::path::Path;
use std::{env, fs};

use anyhow::{Result, anyhow, bail};

fn main() -> Result<()> {
    let bindings = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    match env::args().nth(1).as_deref() {
        Some("c") => header(&bindings.join("c")),
        Some("js") => glue(&bindings),
        _ => bail!("usage: circlegame-generate c|js"),
    }
}

fn header(folder: &Path) -> Result<()> {
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml"));
    let builder = cbindgen::Builder::new().with_config(config.map_err(|why| anyhow!(why))?);
    let header = builder.with_src(folder.join("src/lib.rs")).generate()?;
    header.write_to_file(folder.join("include/circlegame.h"));
    Ok(())
}

/// The types go among the sources, so that those can be checked without a build.
fn glue(bindings: &Path) -> Result<()> {
    let target = env::var_os("CARGO_TARGET_DIR").map_or(bindings.join("target"), Into::into);
    let module = target.join("wasm32-unknown-unknown/wasm/circlegame_js.wasm");
    let package = bindings.join("js");
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    bindgen.input_path(module).out_name("core").web(true)?.typescript(true);
    bindgen.remove_name_section(true).generate(package.join("dist"))?;
    let types = fs::read_to_string(package.join("dist/core.d.ts"))?;
    // They use `Symbol.dispose`, which a user's own settings may not know.
    let types = format!("/// <reference lib=\"esnext.disposable\" />\n{types}");
    fs::write(package.join("dist/core.d.ts"), &types)?;
    Ok(fs::write(package.join("src/core.d.ts"), types)?)
}
