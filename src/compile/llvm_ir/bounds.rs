//! The launch bounds of a kernel in LLVM IR.

use crate::{
    compile::{Compiler, error::CompileError},
    emit::{DeviceOp, EmitError, OperandKind},
    llvm::{Value, entry},
    lower::{Kernel, LowerError},
};

impl Compiler {
    /// Gives a kernel the bounds that its function states, and checks them against the target.
    pub(super) fn with_stated_bounds(
        &self,
        function: Value,
        mut kernel: Kernel,
    ) -> Result<Kernel, CompileError> {
        let mut read = || -> Result<(), EmitError> {
            self.platform.read_bounds(function, &mut kernel)?;
            if kernel.bounds.cluster_size.is_some() {
                self.target.supports(DeviceOp::Clusters)?;
            }
            Ok(self.target.check_bounds(&kernel.bounds)?)
        };
        read().map_err(|cause| LowerError::Operation {
            position: None,
            operation: format!("@{}", kernel.name),
            cause: Box::new(cause),
        })?;
        Ok(kernel)
    }
}

/// An attribute such as `"128,2"`, filled up with ones.
pub fn numbers(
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
            Err(OperandKind::Attribute.error(format!("`{key}`"), expected, format!("`{text}`")))
        }
    }
}
