//! How global and shared memory serve a subgroup. The facts are in `data/memory.toml`.

use super::{Target, layer::table};
use serde::Deserialize;
use std::{collections::BTreeMap, sync::LazyLock};

static RULES: LazyLock<Rules> = LazyLock::new(|| table!("memory"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rules {
    global: Vec<Rule<GlobalRule>>,
    shared: Vec<Rule<SharedRule>>,
}

#[derive(Deserialize)]
struct Rule<T> {
    from: Option<(u8, u8)>,
    #[serde(default)]
    names: Vec<String>,
    #[serde(flatten)]
    facts: T,
}

#[derive(Deserialize)]
pub struct GlobalRule {
    pub bytes: u32,
    pub source: String,
}

#[derive(Deserialize)]
pub struct SharedRule {
    subgroup_size: u32,
    pub banks: u32,
    #[serde(default)]
    pub reads: PhasesByWidth,
    #[serde(default)]
    pub writes: PhasesByWidth,
    pub source: String,
}

#[derive(Default, Deserialize)]
pub struct PhasesByWidth(BTreeMap<String, Phases>);

#[derive(Deserialize)]
#[serde(untagged)]
enum Phases {
    Neighbours(u32),
    Ranges(Vec<Vec<(u32, u32)>>),
}

impl SharedRule {
    /// A mask of lanes for each phase of an access of 4, 8 or 16 bytes, if that is known.
    pub fn phases(&self, of: &PhasesByWidth, bytes: u64, subgroup_size: u32) -> Option<Vec<u64>> {
        let mask = |(first, last): (u32, u32)| u64::MAX >> (63 - last) & u64::MAX << first;
        Some(match of.0.get(&bytes.to_string()).filter(|_| subgroup_size == self.subgroup_size)? {
            &Phases::Neighbours(count) => (0..subgroup_size)
                .step_by(count as usize)
                .map(|first| mask((first, first + count - 1)))
                .collect(),
            Phases::Ranges(phases) => {
                let masks = phases.iter().map(|ranges| ranges.iter().copied().map(mask).sum::<u64>());
                masks
                    .flat_map(|mask| (0..subgroup_size).step_by(32).map(move |first| mask << first))
                    .collect()
            }
        })
    }
}

impl Target {
    pub(crate) fn global_rule(&self) -> Option<&'static GlobalRule> {
        self.rule_among(&RULES.global)
    }

    pub(crate) fn shared_rule(&self) -> Option<&'static SharedRule> {
        self.rule_among(&RULES.shared)
    }

    fn rule_among<T>(&self, rules: &'static [Rule<T>]) -> Option<&'static T> {
        let fits = |rule: &&Rule<T>| match self.nvidia() {
            Some(sm) => rule.from.is_some_and(|from| sm.capability >= from),
            None => rule.names.iter().any(|start| self.arch().starts_with(start)),
        };
        rules.iter().find(fits).map(|rule| &rule.facts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_lane_is_in_one_phase_and_each_phase_fills_the_banks() {
        for rule in RULES.shared.iter().map(|rule| &rule.facts) {
            for (of, bytes) in
                [&rule.reads, &rule.writes].into_iter().flat_map(|of| of.0.keys().map(move |key| (of, key)))
            {
                let bytes = bytes.parse().unwrap();
                let phases = rule.phases(of, bytes, rule.subgroup_size).unwrap();
                assert_eq!(
                    phases.iter().sum::<u64>(),
                    u64::MAX >> (64 - rule.subgroup_size),
                    "{}",
                    rule.source
                );
                assert!(
                    phases.iter().all(|lanes| lanes.count_ones() * bytes as u32 == 4 * rule.banks),
                    "{}",
                    rule.source
                );
            }
        }
    }
}
