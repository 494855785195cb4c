//! Which blocks all lanes of a subgroup, or all threads of a workgroup, reach together.
//!
//! Values, operations and blocks are the nodes of one graph. An edge says that if the first
//! can differ between lanes, so can the second. What the lanes' own ids do not reach is uniform.

use crate::{
    emit::{backend::BACKENDS, is_kernel},
    ir::{Op, OpExt, TypeExt, arguments_of, integer_value, llvm_dialect::AtomicOrdering},
};
use melior::ir::{BlockLike, BlockRef, Value, ValueLike, operation::OperationLike};
use petgraph::{algo::dominators, graphmap::DiGraphMap};
use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Node {
    /// What makes lanes differ in the first place.
    Lane,
    Value(usize),
    Operation(usize),
    Block(usize),
}

impl From<Value<'_, '_>> for Node {
    fn from(value: Value) -> Self {
        Self::Value(value.to_raw().ptr as usize)
    }
}

impl From<Op<'_, '_>> for Node {
    fn from(op: Op) -> Self {
        Self::Operation(op.to_raw().ptr as usize)
    }
}

impl From<BlockRef<'_, '_>> for Node {
    fn from(block: BlockRef) -> Self {
        Self::Block(BlockLike::to_raw(&block).ptr as usize)
    }
}

/// The threads that are compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Among {
    Subgroup,
    Workgroup,
}

/// The nodes that can differ between those threads.
pub fn divergent(module: Op, among: Among) -> HashSet<Node> {
    let defined = module.children().filter(|op| op.entry_block().is_some());
    let functions = defined.filter_map(|op| Some((op.text("sym_name")?, op))).collect();
    let mut graph = Graph { among, edges: HashMap::new(), functions, called: HashSet::new() };
    module.descendants().for_each(|op| graph.add(op));
    for function in graph.functions.values().copied().collect::<Vec<_>>() {
        if !is_kernel(function) && !graph.called.contains(&function.into()) {
            graph.split(function);
        }
    }
    let (mut reached, mut pending) = (HashSet::new(), vec![Node::Lane]);
    while let Some(node) = pending.pop() {
        pending.extend(graph.edges.remove(&node).into_iter().flatten().filter(|&next| reached.insert(next)));
    }
    reached
}

struct Graph<'c, 'a> {
    among: Among,
    edges: HashMap<Node, Vec<Node>>,
    functions: HashMap<Cow<'c, str>, Op<'c, 'a>>,
    called: HashSet<Node>,
}

impl<'c: 'a, 'a> Graph<'c, 'a> {
    fn edge(&mut self, from: impl Into<Node>, to: impl Into<Node>) {
        self.edges.entry(from.into()).or_default().push(to.into());
    }

    fn pairwise(&mut self, from: &[Value], to: &[Value]) {
        from.iter().zip(to).for_each(|(&from, &to)| self.edge(from, to));
    }

    /// Any set of lanes may run the operation's regions.
    fn split(&mut self, op: Op) {
        op.blocks().into_iter().for_each(|block| self.edge(Node::Lane, block));
    }

    fn add(&mut self, op: Op<'c, 'a>) {
        let (operands, blocks) = (op.inputs(), op.blocks());
        op.block().into_iter().for_each(|block| self.edge(block, op));
        op.outputs().into_iter().for_each(|result| self.edge(op, result));
        for &block in &blocks {
            // A function's own node stands for what it returns.
            self.edge(
                if op.get("function_type").is_some() { blocks[0].into() } else { Node::from(op) },
                block,
            );
            arguments_of(block).into_iter().for_each(|argument| self.edge(block, argument));
        }
        self.add_branches(&blocks);
        let yielded = |block: BlockRef<'c, 'a>| block.terminator().map(OpExt::inputs).unwrap_or_default();
        let callee = ["callee", "global_name", "value"].iter().find_map(|name| op.text(name));
        let callee = callee.and_then(|name| self.functions.get(&name).copied());
        match (op.kind(), callee) {
            ("gpu.func", _) => {
                let shared = op.get("workgroup_attributions").and_then(integer_value).unwrap_or(0) as usize;
                let parameters = op.type_at("function_type").map_or(0, |t| t.parameters().len());
                let private = blocks.iter().take(1).flat_map(|&entry| arguments_of(entry));
                private.skip(parameters + shared).for_each(|memory| self.edge(Node::Lane, memory));
            }
            // Each thread has its own copy of a struct, which it may write.
            ("llvm.func", _) => {
                let is_copied = |index| op.parameter_attribute(index, "llvm.byval").is_some();
                let parameters = blocks.iter().take(1).flat_map(|&entry| arguments_of(entry)).enumerate();
                parameters
                    .filter(|&(index, _)| is_copied(index))
                    .for_each(|(_, copy)| self.edge(Node::Lane, copy));
            }
            ("func.func", _) => {}
            ("func.call" | "llvm.call", Some(callee)) => {
                let entry = callee.blocks()[0];
                self.called.insert(callee.into());
                op.block().into_iter().for_each(|block| self.edge(block, entry));
                self.pairwise(&operands, &arguments_of(entry));
                self.edge(callee, op);
            }
            ("func.constant" | "llvm.mlir.addressof", Some(callee)) => self.split(callee),
            ("func.return" | "llvm.return" | "gpu.return", _) => {
                operands.iter().for_each(|&value| self.edge(value, op));
                op.parent_operation().into_iter().for_each(|function| self.edge(op, function));
            }
            ("scf.for", _) => {
                let (&[body], &[lower, upper, step, ref initial @ ..]) = (&blocks[..], &operands[..]) else {
                    return self.edge(Node::Lane, op);
                };
                [lower, upper, step].into_iter().for_each(|bound| self.edge(bound, op));
                let after_counter = arguments_of(body).split_off(1);
                for carried in [initial, &yielded(body)] {
                    self.pairwise(carried, &after_counter);
                    self.pairwise(carried, &op.outputs());
                }
            }
            ("scf.while", _) => {
                let [test, body] = blocks[..] else { return self.edge(Node::Lane, op) };
                let [goes_on, ref passed @ ..] = yielded(test)[..] else { return self.edge(Node::Lane, op) };
                self.edge(goes_on, op);
                self.pairwise(passed, &arguments_of(body));
                self.pairwise(passed, &op.outputs());
                self.pairwise(&operands, &arguments_of(test));
                self.pairwise(&yielded(body), &arguments_of(test));
            }
            ("scf.if" | "scf.index_switch" | "scf.execute_region" | "memref.alloca_scope", _) => {
                operands.iter().for_each(|&condition| self.edge(condition, op));
                for end in
                    blocks.iter().filter_map(BlockLike::terminator).filter(|end| end.successor_count() == 0)
                {
                    self.pairwise(&end.inputs(), &op.outputs());
                    op.outputs().into_iter().for_each(|result| self.edge(end, result));
                }
            }
            ("scf.parallel" | "scf.forall", _) => {
                operands.iter().for_each(|&bound| self.edge(bound, op));
                op.outputs().into_iter().for_each(|result| self.edge(Node::Lane, result));
            }
            ("gpu.subgroup_id" | "gpu.subgroup_reduce" | "gpu.subgroup_broadcast", _)
                if self.among == Among::Workgroup =>
            {
                self.edge(Node::Lane, op)
            }
            ("gpu.all_reduce", _) => self.split(op),
            ("gpu.subgroup_reduce", _) if op.get("cluster_size").is_none() => {}
            ("gpu.subgroup_broadcast", _) => {}
            _ if op.successor_count() > 0 => {}
            _ if blocks.is_empty() && follows_its_operands(op) => {
                operands.iter().for_each(|&operand| self.edge(operand, op));
            }
            _ => self.edge(Node::Lane, op),
        }
    }

    /// A branch decides who runs each block up to the first one that all its ways lead to.
    fn add_branches(&mut self, blocks: &[BlockRef<'c, 'a>]) {
        const EXIT: Node = Node::Lane;
        let ends: Vec<_> = blocks.iter().filter_map(|block| Some((*block, block.terminator()?))).collect();
        if ends.iter().all(|(_, end)| end.successor_count() == 0) {
            return;
        }
        let mut backwards = DiGraphMap::<Node, ()>::new();
        backwards.add_node(EXIT);
        for &(block, end) in &ends {
            let exit = (end.successor_count() == 0).then_some(EXIT);
            for next in end.successors().map(Node::from).chain(exit) {
                backwards.add_edge(next, block.into(), ());
            }
        }
        let joins = dominators::simple_fast(&backwards, EXIT);
        let arguments: HashMap<_, _> =
            blocks.iter().map(|&block| (Node::from(block), arguments_of(block))).collect();
        for (block, end) in ends {
            let (operands, join) = (end.inputs(), joins.immediate_dominator(block.into()));
            let passed: Vec<_> = end.successors().flat_map(arguments_of).collect();
            let (conditions, values) = operands.split_at(operands.len().saturating_sub(passed.len()));
            conditions.iter().for_each(|&condition| self.edge(condition, end));
            self.pairwise(values, &passed);
            passed.iter().for_each(|&argument| self.edge(end, argument));
            join.and_then(|join| arguments.get(&join)).into_iter().flatten().for_each(|&a| self.edge(end, a));
            for next in end.successors().map(Node::from) {
                let way = std::iter::successors(Some(next), |&node| joins.immediate_dominator(node));
                way.take_while(|&node| Some(node) != join && node != EXIT)
                    .for_each(|node| self.edge(end, node));
            }
        }
    }
}

/// Whether lanes with equal operands get equal results. Lanes that read one address get one value, unless they race.
fn follows_its_operands(op: Op) -> bool {
    const SHARED_IDS: [&str; 7] = [
        "gpu.block_",
        "gpu.grid_dim",
        "gpu.cluster_",
        "gpu.subgroup_id",
        "gpu.subgroup_size",
        "gpu.num_subgroups",
        "gpu.dynamic_shared_memory",
    ];
    match op.kind().split_once('.') {
        Some(("arith" | "math" | "index" | "complex" | "vector" | "ub" | "builtin" | "scf", _)) => true,
        Some(("memref", name)) => !name.contains("alloc") && !name.contains("atomic"),
        Some(("llvm", "load")) => {
            op.get("volatile_").is_none()
                && matches!(op.optional_case("ordering"), Ok(None | Some(AtomicOrdering::NotAtomic)))
        }
        Some(("llvm", name)) => !["alloca", "call", "inline_asm", "atomicrmw", "cmpxchg", "intr.stacksave"]
            .iter()
            .any(|own| name.starts_with(own)),
        _ => {
            let of_vendors = BACKENDS.iter().flat_map(|backend| backend.uniform_operations());
            of_vendors.chain(&SHARED_IDS).any(|id| op.kind().starts_with(id))
        }
    }
}
