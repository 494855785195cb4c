//! What a code object says about its kernels.

use crate::lower::Report;
use object::{
    Endianness, elf,
    read::elf::{FileHeader, ProgramHeader},
};
use serde::Deserialize;
use std::collections::HashMap;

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

/// The resources of each kernel, by its symbol.
pub fn usages(code: &[u8]) -> HashMap<String, Report> {
    let usage = |kernel: KernelMetadata| {
        let report = Report {
            scalar_registers: Some(kernel.sgprs),
            spill_bytes: 4 * (kernel.vgpr_spills + kernel.sgpr_spills),
            stack_bytes: kernel.stack_bytes,
            static_shared_bytes: kernel.shared_bytes,
            dynamic_stack: kernel.dynamic_stack,
            ..Report::of_registers(kernel.vgprs)
        };
        (kernel.name, report)
    };
    metadata(code).into_iter().flat_map(|metadata| metadata.kernels).map(usage).collect()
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
