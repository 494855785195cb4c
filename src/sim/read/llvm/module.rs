//! A whole module: its kernels, and all that they reach.

use super::{
    backend::Backend,
    expand::expand,
    function::Body,
    reader::{Pending, Reader, Reading, Symbols},
    types::Types,
};
use crate::{
    llvm::{self, Value, entry::attribute, types::Layout},
    sim::{
        code::{
            builder::Builder,
            instruction::FunctionId,
            module::{Entry, Module},
            note::Notes,
        },
        ops::float::Denormals,
        read::{call::Mode, error::ReadError, processor::Processor},
    },
    target::Target,
};

/// `machine` is the target's. The module must be verified, and may be changed.
pub fn read(
    source: &llvm::Module,
    target: &Target,
    machine: &llvm::Machine,
    notes: Notes,
) -> Reading<Module> {
    expand(source, target, machine).map_err(|why| {
        ReadError::Invalid(format!("LLVM cannot prepare the code for the simulator: {why}"))
    })?;
    let mut module = Module::new(notes);
    let is_written = source.functions().into_iter().any(|function| function.name() == "llvm.amdgcn.s.setreg");
    let usual = Mode {
        target,
        processor: Processor::of(target)?,
        f32_denormals: Denormals::Keep,
        other_denormals: Denormals::Keep,
        is_written,
    };
    let mut symbols = Symbols {
        types: Types::new(Layout::of(source)),
        backend: Backend::new(source.context(), machine),
        functions: Default::default(),
        variables: Default::default(),
        named: source.globals().into_iter().map(|global| (global.name().into(), global)).collect(),
        pending: Vec::new(),
        unknown: Default::default(),
    };
    for kernel in source.kernels() {
        let function = module.declare(&kernel.name());
        let mut reader = Reader::new(Builder::new(&mut module, function), &mut symbols, mode(kernel, usual));
        reader.locate(kernel);
        let parameters = reader.kernel_parameters(kernel);
        if let Some(parameters) = reader.symbols.sort(parameters)? {
            Body::read(reader, kernel)?;
            module.kernels.insert(kernel.name().into(), Entry { function, parameters });
        }
    }
    while let Some(pending) = symbols.pending.pop() {
        let reading = read_pending(&mut module, &mut symbols, usual, pending);
        symbols.sort(reading)?;
    }
    match symbols.unknown.is_empty() {
        true => Ok(module),
        false => Err(ReadError::Unknown(symbols.unknown.into_iter().collect())),
    }
}

fn read_pending<'l>(
    module: &mut Module,
    symbols: &mut Symbols<'l>,
    usual: Mode,
    pending: Pending<'l>,
) -> Reading<()> {
    match pending {
        Pending::Function(function, id) => {
            let mut reader = Reader::new(Builder::new(module, id), symbols, mode(function, usual));
            reader.locate(function);
            reader.function_parameters(function)?;
            Body::read(reader, function)
        }
        Pending::Initializer(constant, address) => {
            // This builder only folds constants, and is never finished.
            let mut reader = Reader::new(Builder::new(module, FunctionId(0)), symbols, usual);
            let mut contents = Vec::new();
            reader.write_constant(constant, 0, &mut contents)?;
            module.initialise(address, contents);
            Ok(())
        }
    }
}

fn mode<'a>(function: Value, usual: Mode<'a>) -> Mode<'a> {
    let denormals = |key: &str| {
        let flushes = attribute(function, key)?.starts_with("preserve-sign");
        Some(if flushes { Denormals::Flush } else { Denormals::Keep })
    };
    let all = denormals("denormal-fp-math").unwrap_or(Denormals::Keep);
    Mode {
        f32_denormals: denormals("denormal-fp-math-f32").unwrap_or(all),
        other_denormals: match usual.processor {
            // PTX's other types have no such mode.
            Processor::Nvidia(_) => Denormals::Keep,
            Processor::Amd(_) => all,
        },
        ..usual
    }
}
