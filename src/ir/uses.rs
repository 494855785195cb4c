//! Who uses a value.
