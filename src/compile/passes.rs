//! The LLVM passes of each optimisation level.
//!
//! LLVM's own pipelines simplify each function several times, before and after it is inlined, and
//! much of what they run is for host code. A kernel ends as one function, so this inlines first and simplifies once.

use super::OptLevel;
use crate::target::join;

/// The libraries branch on the target around intrinsics that it may lack, so those branches must fold at every level.
pub const FOLD_TARGET_CHECKS: &str = "always-inline,function(instsimplify,simplifycfg),globaldce";
const COMBINE: &str = "instcombine<no-verify-fixpoint>";

/// A vendor's passes, by their place in the pipeline. Any may be empty.
#[derive(Default)]
pub struct OwnPasses {
    /// On the module, before inlining.
    pub first: &'static str,
    /// On each function, before and after its instructions are first combined.
    pub before_combining: &'static str,
    pub after_combining: &'static str,
    /// On each function, to remove what is computed or loaded twice.
    pub redundancy: &'static str,
    /// On each function, once its loops are unrolled.
    pub after_unrolling: &'static str,
    /// On the module, at every level.
    pub last: &'static str,
}

pub fn pipeline(level: OptLevel, own: &OwnPasses) -> String {
    let list = |passes: &[&str]| join(passes.iter().filter(|pass| !pass.is_empty()), ",");
    if level == OptLevel::O0 {
        return list(&[FOLD_TARGET_CHECKS, own.last]);
    }
    let beyond_o1 = |passes| if level == OptLevel::O1 { "" } else { passes };
    let loop_passes = list(&[
        "licm<no-allowspeculation>,loop-rotate,licm<allowspeculation>",
        beyond_o1("simple-loop-unswitch<nontrivial>"),
    ]);
    let each_function = list(&[
        own.before_combining,
        COMBINE,
        own.after_combining,
        "simplifycfg,reassociate",
        &format!("loop-mssa({loop_passes})"),
        "loop(indvars,loop-deletion,loop-unroll-full),sroa,simplifycfg",
        own.redundancy,
        COMBINE,
        "memcpyopt,dse,adce",
        beyond_o1("slp-vectorizer,vector-combine"),
        &format!("loop-unroll<{level:?}>,infer-alignment"),
        COMBINE,
        own.after_unrolling,
        "div-rem-pairs,simplifycfg<hoist-common-insts;sink-common-insts>",
    ]);
    list(&[
        own.first,
        "always-inline,cgscc(inline,function(lower-expect,sroa,early-cse,simplifycfg)),globalopt,globaldce",
        &format!("cgscc(function({each_function}),function-attrs)"),
        own.last,
        "globaldce",
    ])
}
