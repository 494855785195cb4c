//! What another compiler's LLVM IR states about its kernels. LLVM's reader has turned `nvvm.annotations` into attributes.

use crate::{
    compile::llvm_ir::bounds::numbers, emit::EmitError, llvm::Value, lower::Kernel, target::LaunchBounds,
};

pub fn read_bounds(function: Value, kernel: &mut Kernel) -> Result<(), EmitError> {
    let size = |key| numbers(function, key, 1..=3);
    let number = |key| numbers(function, key, 1..=1).map(|given| given.map(|[number, ..]| number));
    kernel.bounds = LaunchBounds {
        max_threads: size("nvvm.maxntid")?.map(|size| size.into_iter().fold(1, u32::saturating_mul)),
        required_size: size("nvvm.reqntid")?,
        min_workgroups: number("nvvm.minctasm")?,
        // Zeros say that the launch chooses the size.
        cluster_size: size("nvvm.cluster_dim")?.filter(|&[x, ..]| x != 0),
    };
    kernel.max_cluster_workgroups = number("nvvm.maxclusterrank")?;
    if kernel.bounds.required_size.is_some() {
        // ptxas refuses a kernel with both a maximum and a required size.
        function.set_attribute("nvvm.maxntid", None);
    }
    Ok(())
}
