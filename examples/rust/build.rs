//! Takes the bundle for cargo's target through the index, and generates bindings from its header.
//! It needs curl, tar and libclang.

use sha2::{Digest, Sha256};
use std::{env, error::Error, fs, io, path::Path, path::PathBuf, process::Command};

/// The file that `package.index` in pins.yaml names.
const INDEX: &str = "native/litert_lm.json";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() {
    if let Err(error) = build() {
        eprintln!("{error}");
        std::process::exit(1);
    }
}

fn build() -> Result<()> {
    println!("cargo:rerun-if-changed={INDEX}");
    let (url, sha256) = find_archive()?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // The folder is named for the digest, and appears only when it is checked and complete.
    let bundle = out.join(&sha256);
    if !bundle.exists() {
        fetch(&url, &sha256, &bundle)?;
    }

    bindgen::builder()
        .header(bundle.join("include/litert_lm.h").to_string_lossy())
        .allowlist_function("litert_lm_.*")
        .allowlist_type("LiteRtLm.*")
        .prepend_enum_name(false)
        .generate()?
        .write_to_file(out.join("bindings.rs"))?;
    println!("cargo:rustc-link-search=native={}", bundle.display());
    println!("cargo:rustc-link-lib=dylib=LiteRtLm");
    // A dependent's build script finds the libraries to ship in DEP_LITERTLM_LIB_DIR.
    println!("cargo:lib_dir={}", bundle.display());
    Ok(())
}

/// The address and the digest of the archive for cargo's target.
fn find_archive() -> Result<(String, String)> {
    let cpu = env::var("CARGO_CFG_TARGET_ARCH")?.replace("aarch64", "arm64");
    let target = format!("{}-{cpu}", env::var("CARGO_CFG_TARGET_OS")?);
    let text = fs::read_to_string(INDEX)
        .map_err(|error| format!("{INDEX}: {error}. `litert-bundler package` writes it."))?;
    let index: serde_json::Value = serde_json::from_str(&text)?;
    let artifacts = index["artifacts"].as_array().into_iter().flatten();
    for artifact in artifacts.filter(|artifact| artifact["target"] == target) {
        if let (Some(url), Some(sha256)) = (artifact["url"].as_str(), artifact["sha256"].as_str()) {
            return Ok((url.into(), sha256.into()));
        }
    }
    Err(format!("{INDEX} gives no address of a bundle for {target}.").into())
}

fn fetch(url: &str, sha256: &str, bundle: &Path) -> Result<()> {
    let (archive, unpacked) = (bundle.with_extension("tgz"), bundle.with_extension("part"));
    run(Command::new("curl").args(["-fsSL", "--url", url, "-o"]).arg(&archive))?;
    let mut hasher = Sha256::new();
    io::copy(&mut fs::File::open(&archive)?, &mut hasher)?;
    let found = format!("{:x}", hasher.finalize());
    if found != sha256 {
        return Err(format!("{url} has SHA-256 {found}, but {INDEX} says {sha256}.").into());
    }
    fs::create_dir_all(&unpacked)?;
    run(Command::new("tar").arg("-xmzf").arg(&archive).arg("-C").arg(&unpacked))?;
    fs::remove_file(&archive)?;
    Ok(fs::rename(&unpacked, bundle)?)
}

fn run(command: &mut Command) -> Result<()> {
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{command:?} ended with {status}.").into()),
        Err(error) => Err(format!("{command:?} cannot be started: {error}.").into()),
    }
}
