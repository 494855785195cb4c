//! Making operations.

use super::context::Cx;
use crate::ffi::{Slice, string_ref};
use melior::ir::{Attribute, AttributeLike, Identifier, Location, Operation, Region, Type, Value};
use mlir_sys::*;

#[allow(improper_ctypes, reason = "melior's values and types are the C handles")]
unsafe extern "C" {
    fn gputargetCreate(
        location: MlirLocation,
        name: MlirStringRef,
        operands: Slice<Value>,
        results: Slice<Type>,
        attributes: Slice<MlirNamedAttribute>,
        regions: Slice<MlirRegion>,
    ) -> MlirOperation;
}

/// An operation that is in no block yet. Its name and attributes are the crate's own, so creation cannot fail.
pub(crate) fn create<'c>(
    cx: Cx<'c>,
    location: Location<'c>,
    name: &str,
    operands: &[Value<'c, '_>],
    result: Option<Type<'c>>,
    attributes: &[(&str, Attribute<'c>)],
    regions: Vec<Region<'c>>,
) -> Operation<'c> {
    let attributes = attributes.iter().map(|&(name, value)| (cx.identifier(name), value));
    assemble(location, name, operands, result.as_slice(), attributes, regions)
}

pub(crate) fn assemble<'c>(
    location: Location<'c>,
    name: &str,
    operands: &[Value<'c, '_>],
    results: &[Type<'c>],
    attributes: impl Iterator<Item = (Identifier<'c>, Attribute<'c>)>,
    regions: Vec<Region<'c>>,
) -> Operation<'c> {
    let named = |(name, value): (Identifier, Attribute)| MlirNamedAttribute {
        name: name.to_raw(),
        attribute: value.to_raw(),
    };
    let attributes: Vec<_> = attributes.map(named).collect();
    let regions: Vec<_> = regions.into_iter().map(Region::into_raw).collect();
    // SAFETY: melior's values and types wrap the C handles transparently. Each list is copied, and the
    // operation takes the regions.
    unsafe {
        Operation::from_raw(gputargetCreate(
            location.to_raw(),
            string_ref(name),
            Slice::new(operands),
            Slice::new(results),
            Slice::new(&attributes),
            Slice::new(&regions),
        ))
    }
}
