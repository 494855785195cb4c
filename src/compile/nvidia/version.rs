//! The lowest PTX version that serves a module.
//!
//! LLVM's choice of instructions depends on the version, so it is first raised to what the IR needs.
//! Inline assembly is only text to LLVM, so it is then raised to what the written instructions need.

use super::outline::Outline;
use crate::{
    compile::error::CompileError,
    emit::AddressSpace,
    llvm::{
        self, Module, Value,
        types::{Layout, Type, TypeKind},
    },
    target::{CudaVersion, NvidiaProcessor, PtxVersion, Target, TargetError, ptx::PTX},
};
use llvm_sys::{LLVMAtomicOrdering, LLVMOpcode};
use std::collections::BTreeSet;

/// The oldest version that LLVM writes.
pub const OLDEST_PTX: PtxVersion = PtxVersion::new(3, 2);

/// The newest released version that LLVM writes.
pub fn newest_ptx(triple: &str) -> Option<PtxVersion> {
    CudaVersion::all().filter_map(CudaVersion::max_ptx).rfind(|ptx| llvm::knows(triple, &ptx.feature()[1..]))
}

/// The version so far, and how far it may rise.
pub struct Versions<'t> {
    target: &'t Target,
    pub sm: &'t NvidiaProcessor,
    /// The release of the driver that is about to load the code, and the version that it accepts.
    driver: Option<(CudaVersion, PtxVersion)>,
    chosen: PtxVersion,
}

impl<'t> Versions<'t> {
    pub fn new(
        target: &'t Target,
        sm: &'t NvidiaProcessor,
        driver: Option<CudaVersion>,
    ) -> Result<Self, TargetError> {
        let driver = driver.and_then(|driver| Some((driver, driver.max_ptx_of_driver()?)));
        let mut versions = Self { target, sm, driver, chosen: OLDEST_PTX };
        if sm.min_ptx > OLDEST_PTX {
            versions.need(sm.min_ptx, || "the architecture".into())?;
        }
        if let Some(pin) = target.pinned_ptx() {
            versions.chosen = versions.chosen.max(driver.map_or(pin, |(_, accepted)| pin.min(accepted)));
        }
        Ok(versions)
    }

    pub fn chosen(&self) -> PtxVersion {
        self.chosen
    }

    pub(super) fn need(
        &mut self,
        needed: PtxVersion,
        what: impl FnOnce() -> String,
    ) -> Result<(), TargetError> {
        if needed > self.chosen {
            let what = what();
            self.target.check_ptx(&what, needed)?;
            if let Some((cuda, allowed)) = self.driver.filter(|&(_, allowed)| needed > allowed) {
                let (what, by) = (format!("{what} on {}", self.target), format!("the driver (CUDA {cuda})"));
                return Err(TargetError::Ptx { what, needed, allowed, by });
            }
            self.chosen = needed;
        }
        Ok(())
    }

    /// Takes the highest of several needs, so that a refusal names the version that would serve.
    fn need_all<'n>(
        &mut self,
        needs: impl Iterator<Item = (PtxVersion, &'n str)>,
    ) -> Result<(), TargetError> {
        needs.max().map_or(Ok(()), |(needed, name)| self.need(needed, || describe(name)))
    }

    pub(super) fn cover_module(&mut self, module: &Module) -> Result<(), TargetError> {
        let (names, sm) = (notable_things(module), Some(self.sm));
        let needed = |name: &str| match name.strip_prefix("llvm.nvvm.") {
            Some(name) => PTX.intrinsics.version_of(name, sm),
            None => PTX.llvm.version_of(name.trim_start_matches("llvm."), sm),
        };
        self.need_all(names.iter().filter_map(|name| Some((needed(name)?, name.as_str()))))?;
        for native in
            names.iter().filter_map(|name| PTX.native.version_of(name.trim_start_matches("llvm."), sm))
        {
            // Where the version is not allowed, the slower code serves.
            let _ = self.need(native, String::new);
        }
        Ok(())
    }

    pub(super) fn cover_ptx(&mut self, outline: &Outline) -> Result<(), CompileError> {
        let sm = self.sm;
        for &opcode in &outline.opcodes {
            if let Some(architectures) = PTX.needed_architectures(opcode, sm) {
                let advice = match architectures {
                    "" => "no architecture has it in this form".into(),
                    names => format!("it needs {}", names.replace(' ', " or ")),
                };
                return Err(self.no_instruction(opcode, advice));
            }
        }
        let needed = |&opcode| Some((PTX.instructions.version_of(opcode, Some(sm))?, opcode));
        Ok(self.need_all(outline.opcodes.iter().filter_map(needed))?)
    }

    pub(super) fn check_none_removed(&self, outline: &Outline) -> Result<(), CompileError> {
        for &opcode in &outline.opcodes {
            if let Some(removed) = PTX.removed_in(opcode, self.sm).filter(|&removed| removed <= self.chosen) {
                let advice = format!("PTX {removed} removed this form, and the code has PTX {}", self.chosen);
                return Err(self.no_instruction(opcode, advice));
            }
        }
        Ok(())
    }

    fn no_instruction(&self, opcode: &str, advice: String) -> CompileError {
        CompileError::NoInstruction { target: self.target.to_string(), instruction: opcode.into(), advice }
    }
}

fn describe(name: &str) -> String {
    match name.split('.').next() {
        Some("section") => "debug information".into(),
        Some("initialiser") => "an unaligned address in a global's initialiser".into(),
        _ if name == "alloca.dynamic" => "a stack allocation of a dynamic size".into(),
        _ => format!("`{name}`"),
    }
}

/// The module's intrinsics, and a name in the tables' style for whatever else may depend on the version.
fn notable_things(module: &Module) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for function in module.functions() {
        if function.is_intrinsic() && !function.users().is_empty() {
            names.insert(function.name().into_owned());
        }
        if function.is_kernel() {
            names
                .extend(function.has_attribute("nvvm.blocksareclusters").then(|| "blocksareclusters".into()));
            names.extend(
                function.has_parameter_attribute("nvvm.grid_constant").then(|| "grid_constant".into()),
            );
        }
        names.extend(function.instructions().into_iter().filter_map(instruction_name));
    }
    names.extend(module.has_aliases().then(|| "alias".into()));
    let needs_masks = |global: Value| {
        let initialiser = global.operands().into_iter().find(|initialiser| initialiser.holds_address());
        let has_odd_size =
            || Layout::of(module).measure_variable(global).is_some_and(|(size, _)| size % 8 != 0);
        initialiser.is_some_and(|value| has_odd_size() || packs_address(value))
    };
    names.extend(module.globals().into_iter().any(needs_masks).then(|| "initialiser.unaligned".into()));
    names
}

fn packs_address(constant: Value) -> bool {
    constant.is_aggregate_constant()
        && ((constant.is_packed() && constant.holds_address())
            || constant.operands().into_iter().any(packs_address))
}

fn instruction_name(instruction: Value) -> Option<String> {
    let own = Type::of(instruction);
    match (instruction.opcode(), &instruction.operands()[..]) {
        (LLVMOpcode::LLVMAlloca, [count]) if !count.is_constant() => Some("alloca.dynamic".into()),
        (LLVMOpcode::LLVMLoad, &[pointer]) => access_name("load", instruction, pointer, own),
        (LLVMOpcode::LLVMStore, &[value, pointer]) => {
            access_name("store", instruction, pointer, Type::of(value))
        }
        (LLVMOpcode::LLVMAtomicCmpXchg, &[.., new]) => {
            Some(format!("cmpxchg.atomic.{}", suffix(Type::of(new))))
        }
        (LLVMOpcode::LLVMAtomicRMW, _) => {
            let operation = if instruction.is_atomic_float_add() { ".fadd" } else { "" };
            Some(format!("atomicrmw.atomic{operation}.{}", suffix(own)))
        }
        (LLVMOpcode::LLVMAdd, _) if vector_bits(own) > 0 => Some(format!("add.{}", suffix(own))),
        _ => None,
    }
}

fn access_name(name: &str, access: Value, pointer: Value, moved: Type) -> Option<String> {
    let is_global = [AddressSpace::Global, AddressSpace::Generic]
        .into_iter()
        .any(|space| pointer.address_space() == Some(space as u32));
    match access.ordering() {
        LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic => {
            let is_wide = is_global && access.alignment() >= 32 && vector_bits(moved) >= 256;
            is_wide.then(|| format!("{name}.aligned256"))
        }
        LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic if is_global && access.is_volatile() => {
            Some(format!("{name}.atomic.mmio.{}", suffix(moved)))
        }
        _ => Some(format!("{name}.atomic.{}", suffix(moved))),
    }
}

/// The bits of a vector of numbers, and otherwise zero.
fn vector_bits(r#type: Type) -> u64 {
    match r#type.kind() {
        TypeKind::Vector(length, element) => {
            u64::from(length) * u64::from(element.number_bits().unwrap_or(0))
        }
        _ => 0,
    }
}

/// The type as an intrinsic's name has it, such as `v2f16`. A longer vector counts as the pairs that it becomes.
fn suffix(r#type: Type) -> String {
    match (r#type.kind(), r#type.number_bits()) {
        (TypeKind::Vector(1, element), _) => suffix(element),
        (TypeKind::Vector(_, element), _) => format!("v2{}", suffix(element)),
        (TypeKind::Integer(bits), _) => format!("i{bits}"),
        (TypeKind::Bfloat, _) => "bf16".into(),
        (_, Some(bits)) => format!("f{bits}"),
        (_, None) => "other".into(),
    }
}
