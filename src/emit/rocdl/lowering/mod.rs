//! This vendor's operations in a user's input.

use super::Rocdl;
use crate::emit::lowering::Lowering;

impl Lowering for Rocdl {}
