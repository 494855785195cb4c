//! Every number type, against plain Rust, MLIR's own constants and the C library.

mod complex;
mod conversions;
pub mod packed;
pub mod random;
pub mod reference;
mod sweep;

use crate::support::*;
use gputarget::*;
use reference::Ty;

/// Kernels here read 128-bit slots of `%in`, and write those of `%out`.
const PARAMETERS: &str = "%in: !llvm.ptr, %out: !llvm.ptr";

/// The address of the `slot`th of a thread's `slots`. The thread's number is `%id`.
fn address(name: &str, buffer: &str, slot: usize, slots: usize) -> String {
    format!(
        "%{name} = llvm.getelementptr %{buffer}[%id, {slot}] : (!llvm.ptr, i64) -> !llvm.ptr, !llvm.array<{slots} x i128>\n"
    )
}

fn read(name: &str, ty: Ty, slot: usize, slots: usize) -> String {
    let bits = ty.bits();
    address(&format!("{name}_from"), "in", slot, slots)
        + &format!("%{name}_bits = llvm.load %{name}_from {{alignment = 8}} : !llvm.ptr -> i{bits}\n")
        + &format!("%{name} = arith.bitcast %{name}_bits : i{bits} to {ty}\n")
}

fn write(name: &str, ty: Ty, slot: usize, slots: usize) -> String {
    let bits = ty.bits();
    address(&format!("to{slot}"), "out", slot, slots)
        + &format!("%bits{slot} = arith.bitcast %{name} : {ty} to i{bits}\n")
        + &format!("llvm.store %bits{slot}, %to{slot} {{alignment = 8}} : i{bits}, !llvm.ptr\n")
}

fn with_id(body: &str) -> String {
    gpu_kernel(
        PARAMETERS,
        &format!("%thread = gpu.global_id x\n%id = arith.index_cast %thread : index to i64\n{body}"),
    )
}

fn launch(program: &Program, launch: &Launch, inputs: &[u128], outputs: usize) -> Vec<u128> {
    let words: Vec<u64> = inputs.iter().flat_map(|&slot| [slot as u64, (slot >> 64) as u64]).collect();
    let mut arguments = [Argument::buffer(&words), Argument::buffer(&vec![0_u64; 2 * outputs])];
    program.launch("k", launch, &mut arguments).unwrap();
    arguments[1]
        .to_vec::<u64>()
        .unwrap()
        .chunks(2)
        .map(|pair| u128::from(pair[1]) << 64 | u128::from(pair[0]))
        .collect()
}

/// Runs `body` for each row of inputs. It reads `%a0`, `%a1` and so on, and defines `%r0` and so on.
fn evaluate(name: &str, from: &[Ty], body: &str, to: &[Ty], rows: &[Vec<u128>]) -> Vec<Vec<u128>> {
    let reads: String =
        from.iter().enumerate().map(|(i, &ty)| read(&format!("a{i}"), ty, i, from.len())).collect();
    let writes: String =
        to.iter().enumerate().map(|(i, &ty)| write(&format!("r{i}"), ty, i, to.len())).collect();
    let program = load(&with_id(&format!("{reads}{body}\n{writes}")), name)
        .unwrap_or_else(|error| panic!("{body}: {error}"));
    let results = launch(
        &program,
        &Launch::new([rows.len() as u32, 1, 1], [1; 3]),
        &rows.concat(),
        rows.len() * to.len(),
    );
    results
        .chunks(to.len())
        .map(|row| row.iter().zip(to).map(|(&bits, ty)| bits & ty.mask()).collect())
        .collect()
}
