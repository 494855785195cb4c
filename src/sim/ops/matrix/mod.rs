//! Matrices that are spread over the lanes of a subgroup. The layouts come from the vendors' manuals, not from
//! the database's layouts, so that each checks the other.

pub mod amd;
pub mod columns;
pub mod described;
pub mod fragment;
pub mod layout;
pub mod multiply;
pub mod nvidia;
