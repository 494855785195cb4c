//! Globals whose initialisers lead back to themselves.
//!
//! PTX wants each name declared before its use, and LLVM gives up where no order does that. So the
//! initialisers name a stand-in, whose declaration then becomes an early one of the global itself.

use crate::llvm::{Module, Value};
use petgraph::{algo::kosaraju_scc, graphmap::DiGraphMap};
use std::collections::{HashMap, HashSet};

/// No name of the input has this ending: `lower/names.rs` sees to it.
const STAND_IN: &str = "$$ahead";

/// The names of the globals that have a stand-in.
pub struct Cycles(Vec<String>);

pub fn cut(module: &Module) -> Cycles {
    let globals = module.globals();
    let numbers: HashMap<_, _> =
        globals.iter().zip(0_usize..).map(|(&global, number)| (global, number)).collect();
    let mut graph = DiGraphMap::<usize, ()>::new();
    for (number, global) in globals.iter().enumerate() {
        let named = global.operands().into_iter().flat_map(Value::symbols);
        named
            .filter_map(|other| numbers.get(&other))
            .for_each(|&other| _ = graph.add_edge(number, other, ()));
    }
    let is_cycle = |group: &Vec<usize>| group.len() > 1 || graph.contains_edge(group[0], group[0]);
    let mut names = Vec::new();
    for global in kosaraju_scc(&graph).into_iter().filter(is_cycle).flatten().map(|number| globals[number]) {
        // Only a visible variable can be declared ahead.
        global.make_external();
        global.replace_with(module.declare_variable_like(&format!("{}{STAND_IN}", global.name()), global));
        names.push(global.name().into_owned());
    }
    Cycles(names)
}

impl Cycles {
    pub fn join(&self, ptx: String) -> String {
        if self.0.is_empty() {
            return ptx;
        }
        // The declaration must repeat the definition's type, which LLVM chooses by the initialiser.
        let definitions: HashMap<_, _> = ptx.lines().filter_map(|line| variable(line, ".visible")).collect();
        let mut defined = HashSet::new();
        let rewrite = |line| {
            defined.extend(variable(line, ".visible").map(|(name, _)| name));
            let stands_for = variable(line, ".extern").and_then(|(name, _)| name.strip_suffix(STAND_IN));
            match stands_for.and_then(|name| definitions.get_key_value(name)) {
                Some((name, _)) if defined.contains(name) => String::new(),
                Some((_, declaration)) => format!(".extern{declaration};\n"),
                None => line.replace(STAND_IN, ""),
            }
        };
        ptx.split_inclusive('\n').map(rewrite).collect()
    }
}

/// A variable's name, and its declaration without the linkage and the initialiser.
fn variable<'p>(line: &'p str, linkage: &str) -> Option<(&'p str, &'p str)> {
    let declaration = line.strip_prefix(linkage)?.split(['=', ';']).next()?.trim_end();
    Some((declaration.rsplit(' ').next()?.split('[').next()?, declaration))
}
