//! What lasts from one instruction of a function to the next.

use super::{
    names::{Names, Register, Signature},
    statement::{Reading, invalid},
    tokens::quoted,
};
use crate::sim::code::{builder::Block, instruction::Reg};
use std::{collections::HashMap, rc::Rc};

#[derive(Default)]
pub struct Frame {
    pub names: Names,
    pub kind: Kind,
    pub carry: Option<Reg>,
    /// From a pragma, for the next instruction.
    pub used_bytes: Option<u32>,
    table_entries: usize,
}

impl Frame {
    /// Counts a table that an instruction keeps a copy of, since a short text can ask for very many.
    pub fn add_table(&mut self, entries: usize) -> Reading<()> {
        const MOST: usize = 1 << 22;
        self.table_entries += entries;
        match self.table_entries {
            ..=MOST => Ok(()),
            _ => invalid(format!("the module's instructions need tables of over {MOST} entries; split it")),
        }
    }
}

#[derive(Default)]
pub enum Kind {
    #[default]
    Inline,
    Kernel,
    /// With the results that are registers, and the address that each is returned at.
    Function(Vec<(Register, Reg)>),
}

pub enum Label<'t> {
    Code(Block),
    Prototype(Rc<Signature>),
    BranchTargets(&'t [&'t str]),
    CallTargets(&'t [&'t str]),
}

/// A label is known in the whole of its scope, before its line too.
#[derive(Default)]
pub struct Labels<'t> {
    /// By the position of the item that opens the scope.
    pub all: HashMap<(Option<usize>, &'t str), Label<'t>>,
    /// Those positions, for the scopes that are open.
    pub open: Vec<usize>,
}

impl<'t> Labels<'t> {
    pub fn find<'s>(&'s self, name: &'t str) -> Option<&'s Label<'t>> {
        self.open.iter().rev().copied().map(Some).chain([None]).find_map(|scope| self.all.get(&(scope, name)))
    }

    pub fn block(&self, name: &'t str) -> Reading<Block> {
        match self.find(name) {
            Some(&Label::Code(block)) => Ok(block),
            _ => invalid(format!("there is no label {} in this scope", quoted(name))),
        }
    }
}
