//! Making operations.

use super::context::Cx;
use crate::ffi::string_ref;
use melior::ir::{Attribute, AttributeLike, Identifier, Location, Operation, Region, Type, Value};
use mlir_sys::*;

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
    // SAFETY: melior's values, types and regions wrap the C handles transparently. The state
    // copies each list, and the operation takes the regions, which are therefore not dropped.
    unsafe {
        let mut state = mlirOperationStateGet(string_ref(name), location.to_raw());
        if !operands.is_empty() {
            mlirOperationStateAddOperands(&mut state, operands.len() as isize, operands.as_ptr().cast());
        }
        if !results.is_empty() {
            mlirOperationStateAddResults(&mut state, results.len() as isize, results.as_ptr().cast());
        }
        for (name, value) in attributes {
            let named = MlirNamedAttribute { name: name.to_raw(), attribute: value.to_raw() };
            mlirOperationStateAddAttributes(&mut state, 1, &named);
        }
        for region in regions {
            mlirOperationStateAddOwnedRegions(&mut state, 1, &region.into_raw());
        }
        Operation::from_raw(mlirOperationCreate(&mut state))
    }
}
