//! Asks LLVM's back end for the PTX of a small function.

use crate::llvm::{Context, Machine};
use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex, PoisonError},
};

/// The machine's description, and the function's IR.
type Key = ([String; 3], String);

/// Each body takes a compile, and most modules use the same few intrinsics.
static BODIES: LazyLock<Mutex<HashMap<Key, Arc<str>>>> = LazyLock::new(Mutex::default);
/// A function holds its intrinsic's constant operands, so there is no end to them.
const MAX_BODIES: usize = 4096;

pub struct Backend<'l> {
    context: &'l Context,
    machine: &'l Machine,
    /// By the function's IR. `None` if the target has no such instruction.
    bodies: HashMap<String, Option<Arc<str>>>,
}

impl<'l> Backend<'l> {
    pub fn new(context: &'l Context, machine: &'l Machine) -> Self {
        Self { context, machine, bodies: HashMap::new() }
    }

    /// The statements of the one function that `ir` defines, without its return.
    pub fn body(&mut self, ir: String) -> Option<Arc<str>> {
        self.bodies
            .entry(ir)
            .or_insert_with_key(|ir| kept_or_compiled(self.context, self.machine, ir))
            .clone()
    }
}

fn kept_or_compiled(context: &Context, machine: &Machine, ir: &str) -> Option<Arc<str>> {
    let (key, lock) =
        ((machine.description(), ir.to_owned()), || BODIES.lock().unwrap_or_else(PoisonError::into_inner));
    if let Some(body) = lock().get(&key) {
        return Some(body.clone());
    }
    let ptx = machine.assembly_apart(context, ir).ok()?;
    let body = ptx.get(ptx.find("\n{")? + 2..ptx.rfind('}')?)?;
    let body: Arc<str> = body.rsplit_once("ret;").map_or(body, |(before, _)| before).into();
    let mut kept = lock();
    if kept.len() == MAX_BODIES {
        kept.clear();
    }
    kept.insert(key, body.clone());
    Some(body)
}
