//! Whole programs: host code that runs natively, and launches its kernels on a device.

mod descriptor;
mod engine;
mod globals;
mod launch;
mod ledger;
mod lower;
mod mgpu;
mod operations;
mod print;
mod runtime;
mod state;
mod system;
mod tasks;

pub use runtime::HostRuntime;

use super::{
    argument::Argument,
    bind::{self, Slot},
    device::Device,
    error::RunError,
};
use crate::{
    compile::{CompileError, Compiler},
    lower::{LowerError, kernel::number_of, outline_launches},
    sim::{check::profile::Profile, simulation::Address},
    target::ElementType,
};
use engine::Engine;
use lower::HostCode;
use melior::ir::{Module, Type};
use state::{Serving, State};
use std::{io::Write, rc::Rc};

/// What a host function gives besides its buffers and its text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Executed {
    /// Its results, as scalars. There are none if it called `exit`.
    pub results: Vec<Argument>,
    /// Each launch's kernel and what it did, on a simulator [with a profile](Device::with_profile).
    pub profiles: Vec<(String, Profile)>,
}

impl Device {
    /// Runs a module's host function, with its kernels on this device. `arguments` are its numbers and its memrefs, which
    /// kernels may use too, and `output` gets what it prints. A fault, a finding or a wrong copy stops it, and is the error.
    ///
    /// # Safety
    /// The host code runs natively in this process, with no checks. A mistake there can do whatever one in C can.
    ///
    /// # Examples
    /// ```
    /// use gputarget::{Argument, Compiler, Device, new_context, parse_module};
    ///
    /// let context = new_context();
    /// let module = parse_module(&context, "
    ///     func.func @main(%out: memref<f32>, %x: f32) {
    ///       %c1 = arith.constant 1 : index
    ///       gpu.launch blocks(%i, %j, %k) in (%a = %c1, %b = %c1, %c = %c1)
    ///                  threads(%l, %m, %n) in (%d = %c1, %e = %c1, %f = %c1) {
    ///         memref.store %x, %out[] : memref<f32>
    ///         gpu.terminator
    ///       }
    ///       return
    ///     }", "set.mlir")?;
    /// let compiler = Compiler::new(&"mi300x".parse()?)?;
    /// let mut arguments = [Argument::buffer(&[0.0_f32]), Argument::scalar(9.0_f32)];
    /// // SAFETY: the host code only launches.
    /// unsafe { Device::simulator().execute(&compiler, &module, "main", &mut arguments, &mut std::io::stdout()) }?;
    /// assert_eq!(arguments[0].to_vec::<f32>()?, [9.0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias("exec", "mlir-runner", "jit"))]
    pub unsafe fn execute(
        &self,
        compiler: &Compiler,
        module: &Module,
        entry: &str,
        arguments: &mut [Argument],
        output: &mut dyn Write,
    ) -> Result<Executed, RunError> {
        let copy = lower::copy_of(module)?;
        globals::share(copy.as_operation());
        let program = match self.load(compiler, &copy) {
            Err(RunError::Compile(CompileError::Lower(LowerError::NoKernel))) => None,
            other => Some(Rc::new(other?)),
        };
        outline_launches(copy.as_operation()).map_err(CompileError::from)?;
        let HostCode { entry, results, sites } =
            lower::lower(copy.as_operation(), compiler, program.as_deref(), entry)?;
        let results = result_places(&entry.name, &results)?;
        arguments.iter().filter_map(Argument::device_buffer).try_for_each(|it| it.check_is_on(self))?;
        let slots = bind::slots(compiler.target(), &entry, arguments)?;

        // SAFETY: the state, which is dropped before this function returns, is the only one to have the reference.
        let output = unsafe { std::mem::transmute::<&mut dyn Write, &'static mut dyn Write>(output) };
        let mut state = State { sites, ..State::new(self, compiler.target(), Box::new(output)) };
        state.kernels.loaded = program;
        state.ledger.is_only_allocator = system::owns_heap(copy.as_operation());
        let starts = register_buffers(&mut state, arguments)?;
        let value = |slot| match slot {
            Slot::Bytes(bytes) => Ok(bytes),
            Slot::Address(Address::Argument(index)) => Ok(starts[index].to_le_bytes().into()),
            Slot::Address(Address::Device(address)) => Ok(address.to_le_bytes().into()),
            Slot::Map(_) => Err(RunError::Argument(
                "host code takes no tensor map; make one with `nvgpu.tma.create.descriptor`".into(),
            )),
        };
        let mut values: Vec<Vec<u8>> = slots.into_iter().map(value).collect::<Result<_, _>>()?;
        values.push(vec![0; size_of::<u64>() * results.len()]);

        let serving = Serving::new(state);
        // SAFETY: the caller's promise.
        let engine = unsafe { Engine::new(copy.as_operation(), &entry.name, compiler) }?;
        serving.0.borrow_mut().finish()?;
        // SAFETY: the caller's promise, and the values were bound to the entry's parameters.
        unsafe { engine.run(&mut values.iter_mut().map(Vec::as_mut_ptr).collect::<Vec<_>>()) };
        let state = &mut *serving.0.borrow_mut();
        let has_returned = state.end.is_none();
        state.finish()?;
        let result = |&(element, offset): &(ElementType, usize)| {
            Argument::of_bytes(element, &values[values.len() - 1][offset..])
        };
        let results = results.iter().filter(|_| has_returned).map(result).collect();
        Ok(Executed { results, profiles: std::mem::take(&mut state.profiles) })
    }
}

/// Each with its offset in the struct that they are returned as.
fn result_places(entry: &str, types: &[Type]) -> Result<Vec<(ElementType, usize)>, RunError> {
    let mut end = 0_usize;
    let place = |&r#type: &Type| {
        let element = number_of(r#type).ok_or_else(|| {
            RunError::Host(format!("`{entry}` returns {type}, and only numbers can come back; write it to a memref that is an argument"))
        })?;
        let bytes = element.bits().div_ceil(8) as usize;
        end = end.next_multiple_of(bytes) + bytes;
        Ok((element, end - bytes))
    };
    types.iter().map(place).collect()
}

/// Gives the address of each.
fn register_buffers(state: &mut State, arguments: &mut [Argument]) -> Result<Vec<u64>, RunError> {
    let register = |(index, argument): (usize, &mut Argument)| {
        let length = if argument.shape().is_some() { argument.bytes().len() as u64 } else { 0 };
        let start = argument.bytes_mut().as_mut_ptr().expose_provenance() as u64;
        // SAFETY: the arguments outlive the state.
        unsafe {
            state.ledger.register(start, start..start + length, &format!("the buffer of argument {index}"))
        }
        .map(|()| start)
    };
    arguments.iter_mut().enumerate().map(register).collect()
}
