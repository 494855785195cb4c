//! One kernel ten times as long, through code generation.

use crate::{
    Result,
    long_kernels::Long,
    measure::{Goal::*, *},
};

pub fn run() -> Result {
    let lengths = [
        (Long::Math, 2000),
        (Long::Accesses, 200),
        (Long::Vector, 500),
        (Long::Branches, 200),
        (Long::Calls, 300),
        (Long::Reductions, 30),
    ];
    for ((kind, base), name) in lengths.into_iter().flat_map(|it| TARGETS.map(|name| (it, name))) {
        let [small, large] = tenfold(|length| kind.source(length), base, 3, &["--target", name])?;
        let what = format!("{kind:?}: {} / {base}, {name}", 10 * base);
        report(&what, &[[large.seconds, small.seconds]], "ms", AtMost(15.0));
    }
    Ok(())
}
