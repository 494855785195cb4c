//! This vendor's operations in a user's input.

use super::Nvvm;
use crate::emit::lowering::Lowering;

impl Lowering for Nvvm {}
