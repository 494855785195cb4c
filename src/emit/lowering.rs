//! What lowering asks of a vendor.

/// The part of a back end that knows the vendor's own operations in a user's input.
pub(crate) trait Lowering {}
