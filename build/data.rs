//! Indexes the data files, so that a process reads only the entries that it names.

use crate::spelling;
use std::{collections::BTreeMap, error::Error, fmt::Write, fs, path::Path};
use toml::{Table, Value};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const FOLDER: &str = "src/target/data";
const ENTRIES: [&str; 5] = ["nvidia", "nvidia-products", "amd", "amd-products", "spirv"];
/// These are read whole, and MessagePack is read much faster.
const TABLES: [&str; 6] = ["cuda", "matrix", "memory", "ptx", "tuning", "workgroup-matrix"];

pub fn build(out: &Path) -> Result {
    println!("cargo::rerun-if-changed={FOLDER}");
    for name in TABLES {
        fs::write(out.join(format!("{name}.msgpack")), rmp_serde::to_vec(&read(name)?)?)?;
    }
    fs::write(out.join("entries.rs"), entries()?)?;
    Ok(fs::write(out.join("products.rs"), products()?)?)
}

fn read(name: &str) -> Result<Table> {
    let path = format!("{FOLDER}/{name}.toml");
    Ok(fs::read_to_string(&path)?.parse().map_err(|error| format!("{path}: {error}").replace('\n', " "))?)
}

fn text<'e>(entry: &'e Value, key: &str) -> Option<&'e str> {
    entry.get(key)?.as_str()
}

/// The tables of `src/target/builtin.rs`.
fn entries() -> Result<String> {
    let files = ENTRIES.map(read).into_iter().collect::<Result<Vec<_>>>()?;
    let all = |kind: &str| -> Vec<&Value> {
        files.iter().filter_map(|file| file.get(kind)?.as_array()).flatten().collect()
    };
    let (targets, families) = (all("target"), all("family"));
    let records = [&targets[..], &families].concat();

    let mut code = format!("pub const TARGETS: usize = {};\n", targets.len());
    writeln!(code, "static RECORDS: [Record; {}] = [", records.len())?;
    for entry in &records {
        let find = |name: &str| {
            let found = records.iter().position(|other| text(other, "name") == Some(name));
            found.ok_or(format!("an entry in {FOLDER} inherits from `{name}`, which is not there"))
        };
        let parent = text(entry, "inherits").map(find).transpose()?;
        writeln!(code, "Record {{ text: {:?}, parent: {parent:?} }},", toml::to_string(entry)?)?;
    }

    let (mut keys, mut numbered) = (BTreeMap::new(), Vec::new());
    for (index, entry) in targets.iter().enumerate() {
        let aliases = entry.get("aliases").and_then(Value::as_array).into_iter().flatten().map(Value::as_str);
        for name in [text(entry, "name"), text(entry, "title")].into_iter().chain(aliases).flatten() {
            if keys.insert(spelling::key(name), index).is_some_and(|other| other != index) {
                return Err(format!("two entries in {FOLDER} are called `{name}`").into());
            }
        }
        numbered.extend((entry.get("numbered") == Some(&Value::Boolean(true))).then_some(index));
    }
    writeln!(code, "];\npub static KEYS: &[(&str, usize)] = &{:?};", Vec::from_iter(keys))?;
    writeln!(code, "pub static NUMBERED: &[usize] = &{numbered:?};")?;
    Ok(code)
}

/// The tables of `src/target/catalogue.rs`.
fn products() -> Result<String> {
    let text = fs::read_to_string(format!("{FOLDER}/names.tsv"))?;
    let rows: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
    let (mut code, mut keys, mut models) =
        (format!("static PRODUCTS: [Product; {}] = [\n", rows.len()), Vec::new(), Vec::new());
    for (index, row) in rows.into_iter().enumerate() {
        let [archs, title, source] = row.split('\t').collect::<Vec<_>>()[..] else {
            return Err(format!("the row `{row}` of {FOLDER}/names.tsv lacks its three columns").into());
        };
        let key = spelling::key(title);
        writeln!(code, "Product::new({archs:?}, {title:?}, {source:?}, {key:?}),")?;
        keys.push((key, index));
        models.push((spelling::model(title), index));
    }
    keys.sort();
    models.sort();
    writeln!(code, "];\nstatic BY_KEY: Index = &{keys:?};\nstatic BY_MODEL: Index = &{models:?};")?;
    Ok(code)
}
