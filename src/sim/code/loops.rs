//! An order of a function's blocks in which diverged lanes meet again: running
//! the earliest lanes first lets them catch up with those that went ahead.

use petgraph::{algo::kosaraju_scc, graphmap::DiGraphMap};
use std::{collections::HashSet, ops::Range};

/// Each level of loops visits its edges again.
const EDGE_VISITS: usize = 1 << 21;

#[derive(Default)]
pub struct Loops {
    /// The blocks that the first can reach, in topological order, with each loop in one piece.
    pub order: Vec<usize>,
    /// Each loop's positions in `order`, starting with its header. Inner loops come first.
    pub loops: Vec<Range<usize>>,
}

/// A list of these stands in for recursion, since the input decides how deep loops nest.
enum Task {
    /// Without the edges back to its header, a loop falls apart into its blocks and its inner loops.
    Split {
        blocks: Vec<usize>,
        header: Option<usize>,
    },
    Place(usize),
    Open,
    Close,
}

impl Loops {
    /// `None` if loops nest so deeply that it would take minutes.
    pub fn of(successors: &[Vec<usize>]) -> Option<Self> {
        let (mut reached, mut is_reached) = (vec![0], vec![false; successors.len()]);
        is_reached[0] = true;
        let mut visited = 0;
        while let Some(&block) = reached.get(visited) {
            reached.extend(
                successors[block].iter().filter(|&&next| !std::mem::replace(&mut is_reached[next], true)),
            );
            visited += 1;
        }
        reached.sort_unstable();

        let (mut found, mut open) = (Self::default(), Vec::new());
        let mut tasks = vec![Task::Split { blocks: reached, header: None }];
        let edges = |blocks: &[usize]| blocks.iter().map(|&block| successors[block].len()).sum::<usize>();
        let mut allowed = EDGE_VISITS + 16 * successors.iter().map(Vec::len).sum::<usize>();
        while let Some(task) = tasks.pop() {
            match task {
                Task::Split { blocks, header } => {
                    allowed = allowed.checked_sub(edges(&blocks))?;
                    split(successors, &blocks, header, &mut tasks);
                }
                Task::Place(block) => found.order.push(block),
                Task::Open => open.push(found.order.len()),
                Task::Close => found.loops.extend(open.pop().map(|start| start..found.order.len())),
            }
        }
        Some(found)
    }
}

/// Adds a task for each part, the last part first.
fn split(successors: &[Vec<usize>], blocks: &[usize], header: Option<usize>, tasks: &mut Vec<Task>) {
    let mut graph = DiGraphMap::<usize, ()>::new();
    for &block in blocks {
        graph.add_node(block);
    }
    for &block in blocks {
        for &next in &successors[block] {
            if Some(next) != header && graph.contains_node(next) {
                graph.add_edge(block, next, ());
            }
        }
    }
    for part in kosaraju_scc(&graph) {
        if part.len() == 1 && !graph.contains_edge(part[0], part[0]) {
            tasks.push(Task::Place(part[0]));
            continue;
        }
        let inside: HashSet<_> = part.iter().collect();
        let is_entered = |block: &usize| {
            graph.neighbors_directed(*block, petgraph::Incoming).any(|from| !inside.contains(&from))
        };
        let header = part.iter().copied().find(is_entered).or(Some(part[0]));
        tasks.extend([Task::Close, Task::Split { blocks: part, header }, Task::Open]);
    }
}
