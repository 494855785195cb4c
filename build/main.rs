//! Prepares the data, and the dialect.

mod data;
#[cfg(feature = "mlir")]
mod dialect;
#[path = "../src/target/spelling.rs"]
mod spelling;

use std::{env, error::Error, path::PathBuf};

fn build() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    data::build(&out)?;
    #[cfg(feature = "mlir")]
    dialect::build(&out)?;
    Ok(())
}

fn main() {
    if let Err(message) = build() {
        println!("cargo::error={message}");
    }
}
