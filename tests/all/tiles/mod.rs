//! Tiles in shared memory, fragments of many instructions, and the kernels that are made of them.

mod blocks;
mod fast;
mod fragments;
mod hints;
mod pipelines;
mod refusals;
mod roles;
mod views;
mod workgroup;

use crate::support::*;
use gputarget::*;
use melior::ir::Value;

/// One of each family of matrix instructions.
const FAMILIES: [&str; 11] = [
    "sm_70", "sm_75", "sm_80", "sm_90a", "sm_100a", "gfx908", "gfx942", "gfx950", "gfx1100", "gfx1201",
    "gfx1250",
];

fn with_matrix_instructions() -> Vec<Target> {
    compilable().into_iter().filter(|target| !target.wgp().mma.is_empty()).collect()
}

fn is_full_sweep() -> bool {
    std::env::var_os("FULL_SWEEP").is_some()
}

/// The instruction that a pipelined product of halves gets.
fn of_halves(target: &Target) -> Mma {
    crate::kernels::matmul::config(target).unwrap().mma
}

/// Runs one workgroup of a kernel that takes buffers.
fn launch<const N: usize>(
    device: &Device,
    target: &Target,
    threads: u32,
    buffers: &mut [Argument; N],
    body: impl for<'c, 'a> FnOnce(&Builder<'c, 'a>, [Value<'c, 'a>; N]) -> Result<(), EmitError>,
) -> Result<Outcome, RunError> {
    let context = new_context();
    let module = kernel(&context, target, LaunchBounds::required_size([threads, 1, 1]), |b, pointers| {
        // So that each operation has its own line.
        body(&b.with_location(melior::ir::Location::unknown(b.context())), pointers)
    })
    .unwrap_or_else(|error| panic!("{target}: {error}"));
    device.load(&Compiler::new(target).unwrap(), &module)?.launch(
        "k",
        &Launch::new([1; 3], [threads, 1, 1]),
        buffers,
    )
}

/// All that a real GPU can judge too.
pub fn check_on(device: &Device, target: &Target) {
    blocks::check(device, target);
    fragments::check(device, target);
    pipelines::check(device, target);
    workgroup::check(device, target);
    roles::check(device, target);
    fast::check(device, target);
}
