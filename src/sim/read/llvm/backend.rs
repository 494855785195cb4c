//! Asks LLVM's back end for the PTX of a small function.

use crate::llvm::{Context, Machine};
use std::{collections::HashMap, rc::Rc};

pub struct Backend<'l> {
    context: &'l Context,
    machine: &'l Machine,
    /// By the wrapper's IR. `None` if the target has no such instruction.
    bodies: HashMap<String, Option<Rc<str>>>,
}

impl<'l> Backend<'l> {
    pub fn new(context: &'l Context, machine: &'l Machine) -> Self {
        Self { context, machine, bodies: HashMap::new() }
    }

    /// The statements of the one function that `ir` defines, without its return.
    pub fn body(&mut self, ir: String) -> Option<Rc<str>> {
        let compile = |ir: &String| {
            let ptx = self.machine.assembly_apart(self.context, ir).ok()?;
            let body = ptx.get(ptx.find("\n{")? + 2..ptx.rfind('}')?)?;
            Some(body.rsplit_once("ret;").map_or(body, |(before, _)| before).into())
        };
        self.bodies.entry(ir).or_insert_with_key(compile).clone()
    }
}
