//! `cvt` between pairs of floats and pairs of narrow ones. It saturates, and gives NaN its code.

use crate::{
    emit::{
        Builder, Result,
        narrow::{Narrow, in_groups},
    },
    target::{ElementType, Feature, Target, ptx::PTX},
};
use melior::ir::Value;

/// The name of a format in PTX, if the target converts it.
fn name(target: &Target, format: ElementType) -> Option<&'static str> {
    let (name, feature) = match format {
        ElementType::F8E4M3Fn => ("e4m3x2", Feature::Fp8Ocp),
        ElementType::F8E5M2 => ("e5m2x2", Feature::Fp8Ocp),
        ElementType::F6E2M3Fn => ("e2m3x2", Feature::NarrowConversions),
        ElementType::F6E3M2Fn => ("e3m2x2", Feature::NarrowConversions),
        ElementType::F4E2M1Fn => ("e2m1x2", Feature::NarrowConversions),
        _ => return None,
    };
    let needed = PTX.intrinsics.version_of(&format!("ff.to.{name}.rn"), target.nvidia());
    (target.has(feature) && needed.is_none_or(|ptx| target.check_ptx(name, ptx).is_ok())).then_some(name)
}

/// From one of a pair to the other: 6 bits take a byte.
fn spacing(format: ElementType) -> u32 {
    format.bits().next_power_of_two()
}

pub fn pack<'c, 'a>(
    b: &Builder<'c, 'a>,
    values: &[Value<'c, 'a>],
    narrow: Narrow<'c, 'a>,
) -> Result<Option<Vec<Value<'c, 'a>>>> {
    let (Some(name), bits) = (name(b.target(), narrow.format), narrow.format.bits()) else { return Ok(None) };
    let intrinsic = format!("llvm.nvvm.ff.to.{name}.rn{}", if bits < 8 { ".satfinite" } else { "" });
    let convert = |pair: Vec<_>| {
        b.compute(&intrinsic, &[narrow.divided(b, pair[1]), narrow.divided(b, pair[0])], b.cx().int(16))
    };
    let pairs = in_groups(b, values, 2).into_iter().map(convert);
    let codes =
        pairs.flat_map(|pair| [pair, b.shr(pair, b.int(b.cx().int(16), spacing(narrow.format).into()))]);
    Ok(Some(b.regroup(&codes.map(|code| b.resize(code, bits)).collect::<Vec<_>>(), bits, 8)))
}

pub fn unpack<'c, 'a>(
    b: &Builder<'c, 'a>,
    bytes: &[Value<'c, 'a>],
    narrow: Narrow<'c, 'a>,
) -> Result<Option<Vec<Value<'c, 'a>>>> {
    let Some(name) = name(b.target(), narrow.format) else { return Ok(None) };
    let (halves, spacing) = (b.cx().vector(2, b.types().f16), spacing(narrow.format));
    let convert = |pair: Vec<_>| {
        let packed = b.resize(b.regroup(&pair, spacing, 2 * spacing)[0], 16);
        b.elements(b.compute(&format!("llvm.nvvm.{name}.to.f16x2.rn"), &[packed], halves))
    };
    let values = in_groups(b, &b.regroup(bytes, 8, narrow.format.bits()), 2).into_iter().flat_map(convert);
    Ok(Some(values.map(|x| narrow.multiplied(b, b.resize_float(x, ElementType::F32))).collect()))
}
