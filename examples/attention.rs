//! Prints the assembly of a fused f16 attention for any GPU with matrix instructions. The kernel is in `kernels/attention.rs`.
//!
//!     cargo run --example attention -- mi300x

mod kernels;

fn main() -> std::process::ExitCode {
    kernels::print_assembly(kernels::Example::Attention)
}
