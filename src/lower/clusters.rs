//! The cluster size that the host code launches a kernel with.

use crate::{
    emit::bounds_of,
    ir::{Cx, Op, OpExt, cluster_operands, constant_of},
};
use melior::ir::operation::OperationLike;

/// Marks a kernel that is launched in clusters of no one size that its code could state.
pub const VARYING: &str = "gputarget.varying_cluster_size";

/// Writes on each kernel what its launches say. Upstream records a constant block size, but no cluster size.
pub fn record(root: Op) {
    let (cx, ops): (_, Vec<_>) = (Cx::of(root), root.descendants().collect());
    let launches: Vec<_> = ops.iter().filter(|op| op.kind() == "gpu.launch_func").collect();
    for &kernel in ops.iter().filter(|&&op| !launches.is_empty() && crate::emit::is_kernel(op)) {
        let names = [kernel.parent_operation(), Some(kernel)].map(|op| op?.text("sym_name"));
        let [Some(module), Some(name)] = names else { continue };
        let symbol = Some(cx.nested_symbol(&module, &name));
        let mut sizes: Vec<_> = launches
            .iter()
            .filter(|launch| launch.get("kernel") == symbol)
            .map(|&&launch| size_of(launch))
            .collect();
        let stated = bounds_of(kernel).cluster_size.map(|size| size.map(|n| n as i32));
        // A launch without clusters takes the kernel's own.
        sizes.retain(|&size| stated.is_none() || (size != stated && size != Some([1; 3])));
        sizes.dedup();
        match sizes[..] {
            [] | [Some([1, 1, 1])] => {}
            [Some(size)] if stated.is_none() => kernel.set("known_cluster_size", cx.i32s(&size)),
            _ => kernel.set(VARYING, cx.unit()),
        }
    }
}

/// `None` if it is not constant.
fn size_of(launch: Op) -> Option<[i32; 3]> {
    let [x, y, z] = &cluster_operands(launch)?;
    let size = |given: &[_]| given.first().map_or(Some(1), |&size| constant_of(size)?.try_into().ok());
    Some([size(x)?, size(y)?, size(z)?])
}

pub fn has_any(root: Op) -> bool {
    root.descendants().any(|op| op.kind() == "gpu.launch_func" && size_of(op) != Some([1; 3]))
}
