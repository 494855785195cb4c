//! The questions that libdevice asks the compiler.

use super::Nvidia;
use crate::{
    compile::library::Liberties,
    llvm::{
        Module, Value,
        types::{Type, TypeKind},
    },
};

pub fn configure(Nvidia { sm, .. }: &Nvidia, module: &Module, liberties: Liberties) {
    let (major, minor) = sm.capability;
    for reflect in
        ["__nvvm_reflect", "llvm.nvvm.reflect"].into_iter().filter_map(|name| module.function(name))
    {
        let is_question =
            |&user: &Value| user.callee() == Some(reflect) && Type::of(user).kind() == TypeKind::Integer(32);
        for call in reflect.users().into_iter().filter(is_question) {
            call.fold_to(match call.pointed_text().as_deref() {
                Some("__CUDA_FTZ") => liberties.flushes_f32.into(),
                Some("__CUDA_PREC_SQRT" | "__CUDA_PREC_DIV") => (!liberties.approximates).into(),
                Some("__CUDA_ARCH") => 100 * u64::from(major) + 10 * u64::from(minor),
                // As NVVM defines it.
                _ => 0,
            });
        }
    }
}
