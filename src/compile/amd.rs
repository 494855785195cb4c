//! AMDGPU assembly and code objects: writing and linking them, and reading the metadata.

use super::{
    CompileError, Compiler, lld,
    unit::{Generator, Unit},
};
use crate::{
    Feature, Kernel, PtxVersion, Report,
    llvm::{self, Machine, Module, Value, entry},
};
use object::{
    Endianness, elf,
    read::elf::{FileHeader, ProgramHeader},
};
use serde::Deserialize;

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels")]
    kernels: Vec<KernelMetadata>,
}

#[derive(Deserialize)]
struct KernelMetadata {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".vgpr_count")]
    vgprs: u32,
    #[serde(rename = ".sgpr_count")]
    sgprs: u32,
    #[serde(rename = ".vgpr_spill_count")]
    vgpr_spills: u32,
    #[serde(rename = ".sgpr_spill_count")]
    sgpr_spills: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    stack_bytes: u32,
    #[serde(rename = ".uses_dynamic_stack")]
    dynamic_stack: bool,
    #[serde(rename = ".group_segment_fixed_size")]
    shared_bytes: u32,
}

pub struct Amd<'c>(pub &'c Compiler);

impl Generator for Amd<'_> {
    fn ptx(&self) -> Option<PtxVersion> {
        None
    }

    /// The back end itself refuses what the processor lacks, but for this one it also prints to standard error.
    fn accept(&mut self, unit: &Unit) -> Result<(), CompileError> {
        let target = unit.target;
        match dpp_across_rows(&unit.module).filter(|_| !target.has(Feature::DppAcrossRows)) {
            Some(control) => Err(unit.llvm_error(format!(
                "the DPP control {control:#x} moves values between rows of lanes, which {target} cannot; \
                 make the code for {target}"
            ))),
            None => Ok(()),
        }
    }

    fn generate(&mut self, unit: &Unit) -> Result<Vec<u8>, CompileError> {
        Ok(quote_kernel_names(self.write(unit, Machine::assembly)?, &unit.kernels))
    }

    fn assemble(&mut self, unit: &mut Unit) -> Result<Vec<u8>, CompileError> {
        let object = self.write(unit, Machine::object)?;
        self.link_code_object(&object, &mut unit.kernels)
    }
}

/// The first control that shifts or rotates a whole wave, or broadcasts to the next rows.
fn dpp_across_rows(module: &Module) -> Option<u64> {
    const CONTROLS: [(&str, usize); 2] = [("llvm.amdgcn.update.dpp.", 2), ("llvm.amdgcn.mov.dpp.", 1)];
    module.functions().into_iter().find_map(|function| {
        let &(_, place) = CONTROLS.iter().find(|(prefix, _)| function.name().starts_with(prefix))?;
        let control = |call: Value| entry::number(*call.operands().get(place)?);
        function
            .users()
            .into_iter()
            .filter_map(control)
            .find(|control| matches!(control, 0x130..=0x13f | 0x142 | 0x143))
    })
}

impl Amd<'_> {
    fn write(
        &self,
        unit: &Unit,
        write: fn(&Machine, &Module) -> llvm::Result<Vec<u8>>,
    ) -> Result<Vec<u8>, CompileError> {
        let module = &unit.module;
        // A private name gets the prefix of LLVM's own labels, and could be one of them.
        module
            .globals()
            .into_iter()
            .filter(|global| global.is_private())
            .for_each(|global| global.make_internal());
        self.0.with_machine(module.context(), None, |machine| {
            write(machine, module).map_err(|why| unit.llvm_error(why))
        })
    }

    fn link_code_object(&self, object: &[u8], kernels: &mut [Kernel]) -> Result<Vec<u8>, CompileError> {
        let code = lld::link(object).map_err(|error| CompileError::tool("lld", error))?;
        let found = metadata(&code).map(|metadata| metadata.kernels).unwrap_or_default();
        let found: std::collections::HashMap<_, _> =
            found.iter().map(|kernel| (&kernel.name, kernel)).collect();
        for kernel in kernels {
            let usage = found.get(&kernel.symbol).map(|found| Report {
                scalar_registers: Some(found.sgprs),
                spill_bytes: 4 * (found.vgpr_spills + found.sgpr_spills),
                stack_bytes: found.stack_bytes,
                static_shared_bytes: found.shared_bytes,
                dynamic_stack: found.dynamic_stack,
                ..Report::of_registers(found.vgprs)
            });
            kernel.report = usage.map(|usage| self.0.report(kernel, usage));
        }
        Ok(code)
    }
}

/// LLVM quotes an unusual name everywhere but in the directive that opens a kernel's descriptor.
fn quote_kernel_names(assembly: Vec<u8>, kernels: &[Kernel]) -> Vec<u8> {
    let is_plain = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_.$".contains(c));
    if kernels.iter().all(|kernel| is_plain(&kernel.symbol)) {
        return assembly;
    }
    let quote =
        |line: &str| match line.strip_prefix("\t.amdhsa_kernel ").and_then(|name| name.strip_suffix('\n')) {
            Some(name) if !is_plain(name) => format!("\t.amdhsa_kernel \"{name}\"\n"),
            _ => line.into(),
        };
    String::from_utf8_lossy(&assembly).split_inclusive('\n').map(quote).collect::<String>().into()
}

fn metadata(code: &[u8]) -> Option<Metadata> {
    const NT_AMDGPU_METADATA: u32 = 32;
    let header = elf::FileHeader64::<Endianness>::parse(code).ok()?;
    let order = header.endian().ok()?;
    let segments = header.program_headers(order, code).ok()?;
    let mut notes = segments
        .iter()
        .filter_map(|segment| segment.notes(order, code).ok()?)
        .flatten()
        .map_while(Result::ok);
    rmp_serde::from_slice(notes.find(|note| note.n_type(order) == NT_AMDGPU_METADATA)?.desc()).ok()
}
