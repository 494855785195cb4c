//! Users' target files.

use super::{
    database::{Database, Entry},
    error::{TargetError, join},
    schema::{DataFile, RawEntry},
    spelling,
};
use std::{collections::HashMap, fs::File, io::Read, ops::Range, path::Path, sync::Arc};
use toml::Spanned;

const FORMAT: i64 = 1;
const MAX_BYTES: usize = 1 << 20;
/// Resolving an entry recurses through its parents.
const MAX_DEPTH: usize = 64;

struct Source<'a> {
    file: &'a str,
    text: &'a str,
}

impl Source<'_> {
    fn error(&self, span: Option<Range<usize>>, message: impl Into<String>) -> TargetError {
        let before = span.and_then(|span| self.text.get(..span.start));
        TargetError::File {
            file: self.file.into(),
            line: before.map(|before| before.matches('\n').count() + 1),
            message: message.into(),
        }
    }

    fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T, TargetError> {
        toml::from_str(self.text).map_err(|error| self.error(error.span(), error.message()))
    }

    fn entries(&self) -> Result<DataFile, TargetError> {
        #[derive(serde::Deserialize)]
        struct Header {
            format: Option<Spanned<i64>>,
        }
        match self.parse::<Header>()?.format {
            None => Err(self.error(None, format!("start the file with `format = {FORMAT}`"))),
            Some(format) if *format.get_ref() != FORMAT => {
                let message = format!("this release reads format {FORMAT}, not {}", format.get_ref());
                Err(self.error(Some(format.span()), message))
            }
            Some(_) => self.parse(),
        }
    }

    /// Facts about an architecture are found by its name, so an attribute could not carry changed ones.
    fn check_keys(&self, raw: &RawEntry) -> Result<(), TargetError> {
        let architecture_keys = raw.is_processor()
            || raw.vendor.is_some()
            || raw.tuning.is_some()
            || raw.same_as.is_some()
            || !(raw.adds.is_empty() && raw.drops.is_empty());
        let message = if architecture_keys {
            "`nvidia`, `amd`, `vendor`, `tuning`, `same_as`, `adds` and `drops` describe a built-in \
             architecture and cannot be changed; set `wgp` and `chip` instead"
        } else if [raw.name.get_ref()].into_iter().chain(&raw.aliases).any(|n| unusable(n)) {
            "a name needs letters or digits besides vendor words, and no colon"
        } else {
            return Ok(());
        };
        Err(self.error(Some(raw.name.span()), message))
    }
}

fn unusable(name: &str) -> bool {
    spelling::key(name).is_empty() || name.contains(':')
}

fn too_large(file: &str) -> TargetError {
    Source { file, text: "" }.error(None, "a target file may hold at most 1 MiB; split it")
}

/// Links the entries of one file to their parents, in any order.
struct Resolver<'a> {
    source: &'a Source<'a>,
    known: &'a Database,
    raw: &'a [RawEntry],
    by_key: HashMap<String, usize>,
    done: Vec<Option<(Arc<Entry>, usize)>>,
}

impl Resolver<'_> {
    /// The entry, and how many parents it has in this file.
    fn resolve(&mut self, index: usize, path: &mut Vec<usize>) -> Result<(Arc<Entry>, usize), TargetError> {
        if let Some(done) = &self.done[index] {
            return Ok(done.clone());
        }
        let raw = &self.raw[index];
        let parent_name = raw.inherits.as_ref().unwrap_or(&raw.name);
        let source = self.source;
        let fail = |message: String| source.error(Some(parent_name.span()), message);
        let too_deep = || fail(format!("entries inherit more than {MAX_DEPTH} deep; flatten them"));
        let in_file = self.by_key.get(&spelling::key(parent_name.get_ref())).copied();
        let known = self.known.shared_entry(parent_name.get_ref());
        path.push(index);
        let (parent, depth) = match (in_file, known) {
            // An entry that takes a known name refines the known entry.
            (Some(parent), Some(known)) if parent == index => (known.clone(), 0),
            (None, Some(known)) => (known.clone(), 0),
            _ if raw.inherits.is_none() => {
                return Err(fail(format!("`{}` is new, so it needs `inherits`", raw.name.get_ref())));
            }
            (Some(parent), _) if path.contains(&parent) => {
                let names = path.iter().chain([&parent]).map(|&i| self.raw[i].name.get_ref());
                let cycle = join(names, " -> ");
                return Err(fail(format!("inheritance cycle: {cycle}; inherit from a known target")));
            }
            (Some(_), _) if path.len() > MAX_DEPTH => return Err(too_deep()),
            (Some(parent), _) => self.resolve(parent, path)?,
            (None, None) => {
                let cause = self.known.get(parent_name.get_ref()).err().map(|e| e.to_string());
                return Err(fail(cause.unwrap_or("inherit from a name in `gputarget list`".into())));
            }
        };
        path.pop();
        if depth >= MAX_DEPTH {
            return Err(too_deep());
        }
        let done = (Entry::new(raw.clone(), Some(parent)), depth + 1);
        Ok(self.done[index].insert(done).clone())
    }
}

impl Database {
    /// Adds the targets of a TOML file. See [`add_toml`](Self::add_toml).
    pub fn add_file(&mut self, path: impl AsRef<Path>) -> Result<(), TargetError> {
        let file = path.as_ref().display().to_string();
        let fail = |message: String| Source { file: &file, text: "" }.error(None, message);
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|opened| opened.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| fail(error.to_string()))?;
        if bytes.len() > MAX_BYTES {
            return Err(too_large(&file));
        }
        let text = String::from_utf8(bytes).map_err(|_| fail("not UTF-8; save it as UTF-8".into()))?;
        self.add_toml(&file, &text)
    }

    /// Adds targets, or overrides those whose names are known. `file` names the
    /// text in errors. After an error the database is as it was.
    pub fn add_toml(&mut self, file: &str, text: &str) -> Result<(), TargetError> {
        if text.len() > MAX_BYTES {
            return Err(too_large(file));
        }
        let source = Source { file, text };
        let DataFile { family: mut raw, target, .. } = source.entries()?;
        let families = raw.len();
        raw.extend(target);

        let mut by_key = HashMap::new();
        for (index, entry) in raw.iter().enumerate() {
            source.check_keys(entry)?;
            for name in [entry.name.get_ref()].into_iter().chain(&entry.aliases) {
                if by_key.insert(spelling::key(name), index).is_some_and(|other| other != index) {
                    let message = format!("two entries are called `{name}`; rename one");
                    return Err(source.error(Some(entry.name.span()), message));
                }
            }
        }

        let done = vec![None; raw.len()];
        let mut resolver = Resolver { source: &source, known: self, raw: &raw, by_key, done };
        let mut entries = Vec::new();
        for (index, raw) in raw.iter().enumerate() {
            let (entry, _) = resolver.resolve(index, &mut Vec::new())?;
            if index >= families {
                entry.target().map_err(|e| source.error(Some(raw.name.span()), e.to_string()))?;
                entries.push(entry);
            }
        }
        entries.into_iter().for_each(|entry| self.insert(entry));
        Ok(())
    }
}
