//! The launch bounds of a kernel in LLVM IR. LLVM's reader has turned `nvvm.annotations` into attributes.

use crate::{
    compile::error::CompileError,
    emit::{DeviceOp, EmitError},
    llvm::{Value, entry},
    lower::{Kernel, LowerError},
    target::{LaunchBounds, Target},
};

/// Gives a kernel the bounds that its function states, and checks them against the target.
pub fn read(function: Value, kernel: Kernel, target: &Target) -> Result<Kernel, CompileError> {
    let checked = || -> Result<_, EmitError> {
        let bounds = if target.nvidia().is_some() { nvidia(function) } else { amd(function) }?;
        if bounds.cluster_size.is_some() {
            target.supports(DeviceOp::Clusters)?;
        }
        target.check_bounds(&bounds)?;
        Ok((bounds, numbers(function, "nvvm.maxclusterrank", 1..=1)?.map(|[most, ..]| most)))
    };
    let (bounds, max_cluster_workgroups) = checked().map_err(|cause| LowerError::Operation {
        position: None,
        operation: format!("@{}", kernel.name),
        cause: Box::new(cause),
    })?;
    if bounds.required_size.is_some() {
        // ptxas refuses a kernel with both a maximum and a required size.
        function.set_attribute("nvvm.maxntid", None);
    }
    Ok(Kernel { bounds, max_cluster_workgroups, ..kernel })
}

fn nvidia(function: Value) -> Result<LaunchBounds, EmitError> {
    let size = |key| numbers(function, key, 1..=3);
    Ok(LaunchBounds {
        max_threads: size("nvvm.maxntid")?.map(|size| size.into_iter().fold(1, u32::saturating_mul)),
        required_size: size("nvvm.reqntid")?,
        min_workgroups: numbers(function, "nvvm.minctasm", 1..=1)?.map(|[count, ..]| count),
        // Zeros say that the launch chooses the size.
        cluster_size: size("nvvm.cluster_dim")?.filter(|size| size[0] != 0),
    })
}

fn amd(function: Value) -> Result<LaunchBounds, EmitError> {
    let size = |given: Vec<Option<u64>>| {
        let sizes: Option<Vec<u32>> = given.into_iter().map(|size| size?.try_into().ok()).collect();
        let size = sizes.and_then(|sizes| sizes.try_into().ok());
        size.ok_or_else(|| EmitError::operand("`reqd_work_group_size`", "three numbers", "something else"))
    };
    Ok(LaunchBounds {
        max_threads: numbers(function, "amdgpu-flat-work-group-size", 2..=2)?.map(|[_, most, _]| most),
        required_size: entry::metadata_numbers(function, "reqd_work_group_size").map(size).transpose()?,
        ..LaunchBounds::none()
    })
}

/// An attribute such as `"128,2"`, filled up with ones.
fn numbers(
    function: Value,
    key: &str,
    count: std::ops::RangeInclusive<usize>,
) -> Result<Option<[u32; 3]>, EmitError> {
    let Some(text) = entry::attribute(function, key) else { return Ok(None) };
    let given: Option<Vec<u32>> = text.split(',').map(|number| number.trim().parse().ok()).collect();
    match given.filter(|given| count.contains(&given.len())) {
        Some(given) => Ok(Some([0, 1, 2].map(|dim| given.get(dim).copied().unwrap_or(1)))),
        None => {
            let expected = ["a number", "two numbers", "one to three numbers"][count.end() - 1];
            Err(EmitError::operand(format!("`{key}`"), expected, format!("`{text}`")))
        }
    }
}
