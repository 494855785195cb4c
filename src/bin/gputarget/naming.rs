//! What each API calls its code.

use crate::Result;
use gputarget::{Api, Format, Target};

pub struct Naming {
    pub assembly_language: &'static str,
    assembly_extension: &'static str,
    binary_extension: &'static str,
}

impl Naming {
    pub fn of(target: &Target) -> Result<Self> {
        let (assembly_language, assembly_extension, binary_extension) = match target.api() {
            Api::Cuda => ("PTX", "ptx", "cubin"),
            Api::Hip => ("AMDGPU assembly", "s", "hsaco"),
            api => return Err(format!("the command writes no code for {api}; choose another target").into()),
        };
        Ok(Self { assembly_language, assembly_extension, binary_extension })
    }

    pub fn extension(&self, format: Format) -> Result<&'static str> {
        Ok(match format {
            Format::Mlir => "mlir",
            Format::LlvmIr => "ll",
            Format::Assembly => self.assembly_extension,
            Format::Binary => self.binary_extension,
            other => return Err(format!("{other:?} has no file extension; name the file with -o").into()),
        })
    }
}
