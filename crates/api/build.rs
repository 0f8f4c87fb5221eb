//! Generates the gRPC code from `proto/`, with no need for `protoc`.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

const PROTO: &str = "../../proto";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={PROTO}");
    let entries = fs::read_dir(format!("{PROTO}/maverick/v1"))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.sort();
    let mut compiler = protox::Compiler::new([PROTO])?;
    compiler.include_source_info(true).include_imports(true).open_files(files)?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;
    tonic_prost_build::configure()
        .type_attribute(".", "#[derive(serde::Serialize)] #[serde(rename_all = \"snake_case\")]")
        .type_attribute(".maverick.v1.Error", "#[derive(serde::Deserialize)]")
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
