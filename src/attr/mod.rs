//! Targets as MLIR attributes.

mod chip;
mod extra;
mod ffi;
mod forms;
mod iree;
mod spirv;
mod target;
mod wgp;

pub use chip::TargetChipAttr;
pub(crate) use extra::entries as dictionary_entries;
pub use forms::AttrForm;
pub use target::TargetAttr;
pub use wgp::TargetWgpAttr;

use crate::{ffi::slice, ir::Diagnostics, target::TargetError};
use melior::{
    dialect::DialectHandle,
    ir::{Attribute, AttributeLike},
};
use mlir_sys::{MlirAttribute, MlirStringRef};

/// The `gputarget` dialect. A context needs it to parse the attributes; making one loads it.
pub fn dialect_handle() -> DialectHandle {
    // SAFETY: the handle points to static data.
    unsafe { DialectHandle::from_raw(ffi::mlirGetDialectHandle__gputarget__()) }
}

/// Why an attribute could not be made or read.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field is named in its variant's message")]
pub enum AttrError {
    /// The attribute's fields make no usable target.
    #[error(transparent)]
    Target(#[from] TargetError),
    /// MLIR refused the text, or does not know one of the target's SPIR-V features.
    #[error(transparent)]
    Mlir(#[from] Diagnostics),
    /// The target has no such form.
    #[error("{target} has no {form} form; {advice}")]
    #[non_exhaustive]
    Form { target: String, form: AttrForm, advice: &'static str },
    /// The text holds no whole attribute of IREE's.
    #[error("found no whole `#iree_gpu.target<...>`; pass IR that IREE printed as text")]
    NoIreeTarget,
    /// The attribute is no target, or is a list of several.
    #[error(
        "expected one `#gputarget.target`, `#nvvm.target` or `#rocdl.target`, not {0}; name the target with `--target`"
    )]
    NotOneTarget(String),
}

impl AttrError {
    /// The error about the target, if that is the cause.
    pub fn target_error(&self) -> Option<&TargetError> {
        if let Self::Target(error) = self { Some(error) } else { None }
    }
}

fn nullable(attribute: Option<Attribute>) -> MlirAttribute {
    attribute.map_or(MlirAttribute { ptr: std::ptr::null() }, |attribute| attribute.to_raw())
}

/// The attribute that one of `_owner`'s fields holds.
fn field_of<'c>(_owner: Attribute<'c>, raw: MlirAttribute) -> Option<Attribute<'c>> {
    // SAFETY: it is null or belongs to the same context.
    unsafe { Attribute::from_option_raw(raw) }
}

/// The string that one of `_owner`'s fields holds.
fn text_of<'c>(_owner: Attribute<'c>, text: MlirStringRef) -> &'c str {
    // SAFETY: the context owns an attribute's strings.
    str::from_utf8(unsafe { slice(text.data.cast(), text.length) }).unwrap_or("\u{fffd}")
}

/// Gives an attribute the conversions and printing that melior's own have.
macro_rules! attribute_type {
    ($(#[$meta:meta])* $name:ident, $description:literal, $is:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name<'c>(melior::ir::Attribute<'c>);

        impl<'c> $name<'c> {
            fn field(&self, raw: mlir_sys::MlirAttribute) -> Option<melior::ir::Attribute<'c>> {
                $crate::attr::field_of(self.0, raw)
            }
        }

        impl<'c> melior::ir::AttributeLike<'c> for $name<'c> {
            fn to_raw(&self) -> mlir_sys::MlirAttribute {
                self.0.to_raw()
            }
        }

        impl<'c> From<$name<'c>> for melior::ir::Attribute<'c> {
            fn from(attribute: $name<'c>) -> Self {
                attribute.0
            }
        }

        impl<'c> TryFrom<melior::ir::Attribute<'c>> for $name<'c> {
            type Error = melior::Error;

            fn try_from(attribute: melior::ir::Attribute<'c>) -> Result<Self, melior::Error> {
                match $is(attribute) {
                    true => Ok(Self(attribute)),
                    false => Err(melior::Error::AttributeExpected($description, attribute.to_string())),
                }
            }
        }

        impl std::fmt::Display for $name<'_> {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.0, f)
            }
        }

        impl std::fmt::Debug for $name<'_> {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    };
}
use attribute_type;
