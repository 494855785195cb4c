//! What PTX code needs of a version and of an architecture. The facts are in `data/ptx.toml`.

use super::{
    database::Database,
    layer::table,
    nvidia::{NvidiaProcessor, SmVariant},
    platform::Compatibility,
    version::PtxVersion,
};
use serde::Deserialize;
use std::{
    collections::{BTreeMap, HashMap},
    sync::LazyLock,
};

pub static PTX: LazyLock<Facts> = LazyLock::new(|| table!("ptx"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Facts {
    pub limits: Limits,
    pub intrinsics: Table<PtxVersion>,
    pub llvm: Table<PtxVersion>,
    pub native: Table<PtxVersion>,
    pub instructions: Table<PtxVersion>,
    removed: Table<PtxVersion>,
    architectures: Table<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub parameter_bytes: u64,
    pub large_parameters: LargeParameters,
    pub constant_bytes: u64,
    pub stack_bytes: u64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LargeParameters {
    pub bytes: u64,
    pub ptx: PtxVersion,
    pub from: String,
}

impl Facts {
    /// The architectures that have an instruction, separated by spaces, if `sm` is not among them.
    pub fn needed_architectures(&self, opcode: &str, sm: &NvidiaProcessor) -> Option<&str> {
        let rows = self.architectures.matching(opcode, Some(sm));
        // Of several unmet rows, the most demanding.
        rows.filter(|names| !names.split_whitespace().any(|name| sm.has_all_of(name)))
            .max_by_key(|names| (names.is_empty(), names.contains(['a', 'f']), names.len(), *names))
            .map(String::as_str)
    }

    /// The first version that has an instruction no more.
    pub fn removed_in(&self, opcode: &str, sm: &NvidiaProcessor) -> Option<PtxVersion> {
        self.removed.matching(opcode, Some(sm)).copied().min().filter(|_| sm.has_all_of("sm_70"))
    }
}

impl NvidiaProcessor {
    /// Whether it has every instruction of the architecture `name`.
    pub(crate) fn has_all_of(&self, name: &str) -> bool {
        let Some(other) = Database::processor(name).and_then(|processor| processor.nvidia.as_ref()) else {
            return false;
        };
        let runs = other.runs_on(self) != Compatibility::None;
        match other.variant {
            SmVariant::Portable => runs,
            SmVariant::Family => runs && self.variant != SmVariant::Portable,
            SmVariant::Specific => runs && self.variant == SmVariant::Specific,
        }
    }
}

/// Patterns with a value each, found by a name's first word.
#[derive(Deserialize)]
#[serde(from = "BTreeMap<T, Vec<String>>", bound = "T: Deserialize<'de> + Ord")]
pub struct Table<T> {
    rows: Vec<(String, usize)>,
    values: Vec<T>,
    by_first_word: HashMap<String, Vec<usize>>,
}

impl<T> From<BTreeMap<T, Vec<String>>> for Table<T> {
    fn from(groups: BTreeMap<T, Vec<String>>) -> Self {
        let mut table = Self { rows: Vec::new(), values: Vec::new(), by_first_word: HashMap::new() };
        for (value, patterns) in groups {
            for pattern in patterns {
                for word in first_word(pattern.trim_start_matches('=')).split('|') {
                    table.by_first_word.entry(word.into()).or_default().push(table.rows.len());
                }
                table.rows.push((pattern, table.values.len()));
            }
            table.values.push(value);
        }
        table
    }
}

impl<T> Table<T> {
    fn matching<'t>(&'t self, name: &str, sm: Option<&NvidiaProcessor>) -> impl Iterator<Item = &'t T> {
        let rows = self.by_first_word.get(first_word(name)).into_iter().flatten().map(|&row| &self.rows[row]);
        rows.filter(move |(pattern, _)| rest_matches(pattern, name, sm.map(|sm| sm.name.as_str())))
            .map(|&(_, value)| &self.values[value])
    }
}

impl Table<PtxVersion> {
    /// The version that a name needs, unless its architecture's oldest serves.
    pub fn version_of(&self, name: &str, sm: Option<&NvidiaProcessor>) -> Option<PtxVersion> {
        self.matching(name, sm).copied().max()
    }
}

fn first_word(text: &str) -> &str {
    text.split(['.', '@']).next().unwrap_or(text)
}

/// Whether a name whose first word fits a pattern fits the rest of it.
fn rest_matches(pattern: &str, name: &str, architecture: Option<&str>) -> bool {
    if let Some(exact) = pattern.strip_prefix('=') {
        return exact == name;
    }
    let (words, only_on) = pattern.split_once('@').map_or((pattern, None), |(words, on)| (words, Some(on)));
    let has =
        |choices: &str| choices.split('|').any(|choice| name.split('.').skip(1).any(|word| word == choice));
    only_on.is_none_or(|names| names.split('|').any(|name| Some(name) == architecture))
        && words
            .split('.')
            .skip(1)
            .all(|word| word.strip_prefix('!').map_or_else(|| has(word), |word| !has(word)))
}
