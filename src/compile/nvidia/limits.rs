//! The sizes of parameters, constants, stack and shared memory that ptxas or the driver would refuse.

use super::{
    outline::{Outline, total_bytes},
    version::Versions,
};
use crate::{
    lower::Kernel,
    target::{Target, TargetError, ptx::PTX},
};

pub fn check(
    target: &Target,
    versions: &mut Versions,
    outline: &Outline,
    kernels: &[Kernel],
) -> Result<(), TargetError> {
    let (limits, large) = (&PTX.limits, &PTX.limits.large_parameters);
    let constants = total_bytes(&outline.constants);
    target.check_range("the bytes of constant memory of a module", constants, 0, limits.constant_bytes)?;
    for Kernel { name, symbol, .. } in kernels {
        let Some((&symbol, function)) = outline.functions.get_key_value(symbol.as_str()) else { continue };
        let bytes = total_bytes(&function.parameters);
        if bytes > limits.parameter_bytes {
            let most = if versions.sm.has_all_of(&large.from) { large.bytes } else { limits.parameter_bytes };
            target.check_range(&format!("the bytes of parameters of `{name}`"), bytes, 0, most)?;
            versions.need(large.ptx, || format!("`{name}`, with {bytes} bytes of parameters,"))?;
        }
        target.check_range(
            &format!("the bytes of stack of `{name}`"),
            outline.stack(symbol).bytes,
            0,
            limits.stack_bytes,
        )?;
        let what = format!("the bytes of static shared memory of `{name}`, with their padding,");
        target.check_range(
            &what,
            outline.shared_bytes(symbol),
            0,
            target.max_static_shared_bytes().into(),
        )?;
    }
    Ok(())
}
