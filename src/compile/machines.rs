//! The target machines that a compiler keeps.

use super::{
    Compiler,
    error::{CompileError, ToolKind, UnknownKind},
};
use crate::{
    llvm::{self, Context, Machine},
    target::PtxVersion,
};
use std::sync::PoisonError;

impl Compiler {
    pub(super) fn triple(&self) -> &'static str {
        self.backend.names().triple
    }

    pub(super) fn check_known_to_llvm(&self) -> Result<(), CompileError> {
        let (triple, processor) = (self.triple(), self.platform.processor());
        if !llvm::knows(triple, processor) {
            let needs = self.platform.needed_llvm().map(|llvm| format!("it needs {llvm}, so "));
            let advice = format!(
                "{}compile for an older architecture whose code runs on it",
                needs.unwrap_or_default()
            );
            return Err(CompileError::UnknownToLlvm {
                kind: UnknownKind::Processor,
                name: processor.into(),
                advice,
            });
        }
        let is_unknown =
            |feature: &&str| !self.platform.withholds_feature(feature) && !llvm::knows(triple, &feature[1..]);
        self.target.feature_list().find(is_unknown).map_or(Ok(()), |feature| {
            let usual = || format!("`llc -mtriple={triple} -mattr=help` lists its features");
            Err(CompileError::UnknownToLlvm {
                kind: UnknownKind::Feature,
                name: format!("the feature `{feature}`"),
                advice: self.platform.advice_on_feature(feature).unwrap_or_else(usual),
            })
        })
    }

    /// The newest version that LLVM writes, where it writes PTX. After a target's last, it selects none of its own instructions.
    #[cfg(feature = "run")]
    pub(crate) fn newest_ptx(&self) -> Option<PtxVersion> {
        let last = self.target().nvidia().and_then(|sm| sm.last_cuda?.max_ptx());
        self.platform.newest_ptx().map(|newest| last.map_or(newest, |last| last.min(newest)))
    }

    /// Lends a target machine, and keeps it for the next compile unless LLVM died in it.
    pub(crate) fn with_machine<T>(
        &self,
        context: &Context,
        ptx: Option<PtxVersion>,
        work: impl FnOnce(&Machine) -> Result<T, CompileError>,
    ) -> Result<T, CompileError> {
        let idle = || self.machines.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = idle().entry(ptx).or_default().pop();
        let machine = kept.map_or_else(|| self.new_machine(context, ptx), Ok)?;
        let result = work(&machine);
        if context.is_broken() {
            std::mem::forget(machine);
        } else {
            idle().entry(ptx).or_default().push(machine);
        }
        result
    }

    fn new_machine(&self, context: &Context, ptx: Option<PtxVersion>) -> Result<Machine, CompileError> {
        let features = self.platform.machine_features(self.target.llvm_features(), ptx);
        let level = self.platform.machine_level(self.options.opt_level);
        Machine::new(context, self.triple(), self.platform.processor(), &features, level)
            .map_err(|log| ToolKind::NotRun.error("LLVM", log))
    }
}
