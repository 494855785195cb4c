//! Prints the assembly of a pipelined f16 matmul for any GPU with matrix instructions. The kernel is in `kernels/matmul.rs`.
//!
//!     cargo run --example matmul -- mi300x

mod kernels;

fn main() -> std::process::ExitCode {
    kernels::print_assembly(kernels::Example::Matmul)
}
