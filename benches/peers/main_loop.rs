//! A kernel's machine code, and the instructions that one round of its main loop executes. The tests use it too.

use gputarget::Target;
use std::{collections::HashMap, error::Error, path::Path, process::Command};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub struct Code {
    pub instructions: Vec<String>,
    /// The instruction that each label stands before.
    labels: HashMap<String, usize>,
}

/// SASS from `nvdisasm`, or AMDGPU assembly from `llvm-objdump`.
pub fn disassemble(target: &Target, binary: &Path, kernel: &str) -> Result<Code> {
    let (tool, flags) = match target.nvidia() {
        Some(_) => ("nvidia/cu13/bin/nvdisasm", &["-c"][..]),
        None => ("llvm/bin/llvm-objdump", &["-d", "--symbolize-operands"][..]),
    };
    let output =
        Command::new(Path::new(env!("GPUTARGET_TOOLCHAIN")).join(tool)).args(flags).arg(binary).output();
    let text = String::from_utf8(
        output.map_err(|error| format!("{tool}: {error}; run `scripts/setup.sh --tests`"))?.stdout,
    )?;
    let own = lines_of(target, &text, kernel);
    if own.is_empty() {
        return Err(format!("{} has no kernel {kernel}", binary.display()).into());
    }
    let mut code = Code { instructions: Vec::new(), labels: HashMap::new() };
    for line in own {
        let instruction = match target.nvidia() {
            Some(_) => line.trim().strip_prefix("/*").and_then(|rest| Some(rest.split_once("*/")?.1)),
            None => line.strip_prefix('\t').and_then(|rest| rest.split("//").next()),
        };
        if let Some(instruction) = instruction {
            code.instructions.push(instruction.trim_matches([' ', ';']).into());
        } else if let Some(label) = line.strip_suffix(':') {
            code.labels.insert(last_word(label).into(), code.instructions.len());
        }
    }
    Ok(code)
}

fn lines_of<'t>(target: &Target, text: &'t str, kernel: &str) -> Vec<&'t str> {
    let started = |line: &'t str| match target.nvidia() {
        Some(_) => line.strip_prefix("\t.section\t.text.")?.split(',').next(),
        None => line
            .strip_suffix(':')
            .map(last_word)
            .filter(|name| name.trim_start_matches('L').parse::<u32>().is_err()),
    };
    text.lines()
        .skip_while(|line| started(line) != Some(kernel))
        .skip(1)
        .take_while(|line| started(line).is_none())
        .collect()
}

fn last_word(text: &str) -> &str {
    text.rsplit([' ', '`']).next().unwrap_or_default().trim_matches(['<', '>', '(', ')'])
}

fn mnemonic(instruction: &str) -> &str {
    instruction.split(' ').find(|word| !word.starts_with('@')).unwrap_or_default()
}

/// From the shape in the name of a matrix instruction on halves.
fn multiply_adds(instruction: &str) -> u32 {
    let name = mnemonic(instruction);
    if name.starts_with("v_mfma") || name.starts_with("v_wmma") {
        let shape = name.split('_').find(|word| word.contains('x')).unwrap_or_default();
        return shape.split('x').map(|side| side.parse().unwrap_or(0)).product();
    }
    // A subgroup has 16 rows of a `wgmma`. The shape of a `tcgen05.mma` is in a register, and in all kernels here the same.
    if let Some(shape) = name.strip_prefix("HGMMA.64x").and_then(|rest| rest.split('.').next()) {
        return 16 * shape.split('x').map(|side| side.parse().unwrap_or(0)).product::<u32>();
    }
    [("UTCHMMA", 32 * 128 * 16), ("HMMA.16816", 16 * 8 * 16), ("HMMA.1688", 16 * 8 * 8)]
        .iter()
        .find(|(start, _)| name.starts_with(start))
        .map_or(0, |found| found.1)
}

fn is_global_load(instruction: &str) -> bool {
    ["LDG.", "LDGSTS", "LD.", "UTMALDG", "buffer_load", "global_load", "flat_load"]
        .iter()
        .any(|start| mnemonic(instruction).starts_with(start))
}

impl Code {
    fn successors(&self, index: usize) -> Vec<usize> {
        let instruction = &self.instructions[index];
        let name = mnemonic(instruction);
        let is_jump =
            name.starts_with("BRA") || name.starts_with("s_branch") || name.starts_with("s_cbranch");
        let may_pass =
            instruction.starts_with('@') || name.starts_with("s_cbranch") || instruction.contains(',');
        let goes_on = may_pass || !(is_jump || ["EXIT", "s_endpgm"].contains(&name));
        let next = Some(index + 1).filter(|&next| goes_on && next < self.instructions.len());
        next.into_iter().chain(self.labels.get(last_word(instruction)).copied().filter(|_| is_jump)).collect()
    }

    /// Every way from an instruction back to it, among those that come no earlier.
    fn rounds_from(&self, first: usize) -> Vec<Vec<usize>> {
        let mut returns = vec![false; self.instructions.len()];
        returns[first] = true;
        let leads_back = |returns: &[bool], index: usize| {
            !returns[index] && self.successors(index).iter().any(|&next| returns[next])
        };
        while (first..returns.len()).rev().fold(false, |any, index| {
            any | (leads_back(&returns, index) && !std::mem::replace(&mut returns[index], true))
        }) {}
        let (mut rounds, mut paths) = (Vec::new(), vec![vec![first]]);
        while let Some(path) = paths.pop() {
            for next in self.successors(path[path.len() - 1]) {
                if next == first {
                    rounds.push(path.clone());
                } else if returns[next] && !path.contains(&next) {
                    paths.push([&path[..], &[next]].concat());
                }
            }
        }
        rounds
    }

    /// Of the rounds that load and that multiply the most, the shortest.
    pub fn main_loop(&self) -> Result<Round> {
        let mut heads: Vec<_> = (0..self.instructions.len())
            .flat_map(|index| self.successors(index).into_iter().filter(move |&to| to <= index))
            .collect();
        heads.sort_unstable();
        heads.dedup();
        let rounds = heads.into_iter().flat_map(|first| self.rounds_from(first));
        let rounds = rounds
            .map(|path| Round(path.into_iter().map(|index| self.instructions[index].clone()).collect()));
        let main = rounds
            .filter(|round| round.loads().count() > 0)
            .max_by_key(|round| (round.multiply_adds(), usize::MAX - round.0.len()));
        Ok(main.filter(|round| round.multiply_adds() > 0).ok_or("no loop loads and multiplies")?)
    }

    pub fn uses_the_stack(&self) -> bool {
        self.instructions.iter().any(|instruction| {
            ["STL", "scratch_"].iter().any(|start| mnemonic(instruction).starts_with(start))
        })
    }
}

pub struct Round(pub Vec<String>);

impl Round {
    pub fn multiply_adds(&self) -> u32 {
        self.0.iter().map(|instruction| multiply_adds(instruction)).sum()
    }

    /// For a million multiply-adds.
    pub fn cost(&self) -> f64 {
        self.0.len() as f64 / f64::from(self.multiply_adds()) * f64::from(1 << 20)
    }

    fn loads(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter(|instruction| is_global_load(instruction))
            .map(|instruction| mnemonic(instruction))
    }

    pub fn loads_16_bytes_each(&self) -> bool {
        self.loads()
            .all(|name| [".128", "dwordx4", "b128", "UTMALDG"].iter().any(|width| name.contains(width)))
    }

    /// The share of the round's multiply-adds between its last load and the first wait for one, which may be in the next round.
    /// None for tensor copies, where a register says which of them a wait is for.
    pub fn overlap(&self) -> Option<f64> {
        let is_wait = |instruction: &str| {
            ["vmcnt", "loadcnt", "DEPBAR.LE"].iter().any(|word| instruction.contains(word))
        };
        let last = self.0.iter().rposition(|instruction| is_global_load(instruction)).unwrap_or(0);
        let after = self
            .0
            .iter()
            .cycle()
            .skip(last)
            .take(self.0.len())
            .take_while(|instruction| !is_wait(instruction));
        let share = f64::from(after.map(|instruction| multiply_adds(instruction)).sum::<u32>())
            / f64::from(self.multiply_adds());
        self.loads().any(|name| !name.starts_with("UTMALDG")).then_some(share)
    }
}
