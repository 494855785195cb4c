//! The arguments of a kernel, and what they are expected to become.

use crate::{Result, watch};
use gputarget::Argument;
use std::{
    fs::File,
    io::{self, Read},
};

pub fn read_all(texts: &[String], seed: u64) -> Result<Vec<Argument>> {
    (0..).zip(texts).map(|(index, text)| read(text, index, seed)).collect()
}

/// Each index has random values of its own.
fn read(text: &str, index: usize, seed: u64) -> Result<Argument> {
    watch::stage(format!("reading the argument `{text:.60}`"));
    let Some((before, path)) = text.split_once('@') else {
        return Ok(
            match text
                .rsplit_once('=')
                .is_some_and(|(_, values)| values.trim().eq_ignore_ascii_case("random"))
            {
                true => format!("{}:{}", text.trim_end(), seed.rotate_left(16) ^ index as u64).parse()?,
                false => text.parse()?,
            },
        );
    };
    let map = match before.to_lowercase().trim() {
        "" => None,
        map => Some(
            map.strip_prefix("tensormap")
                .ok_or_else(|| {
                    format!("cannot read the argument `{text:.60}`: only a tensor map may stand before `@`")
                })?
                .trim_matches([':', ' '])
                .parse()?,
        ),
    };
    let file = read_npy(path).map_err(|error| format!("cannot read {path}: {error}"))?;
    let buffer = Argument::from_npy(&file).map_err(|error| format!("{path}: {error}"))?;
    Ok(map.into_iter().try_fold(buffer, Argument::with_tensor_map)?)
}

/// Gives up after the first bytes of anything else, which may be endless.
fn read_npy(path: &str) -> io::Result<Vec<u8>> {
    const MAGIC: &[u8] = b"\x93NUMPY";
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.by_ref().take(64).read_to_end(&mut bytes)?;
    if bytes.starts_with(MAGIC) {
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// From `N=BUFFER`. It is refused now, and not after a long run, if it cannot be compared.
pub fn expectation(
    text: &str,
    arguments: &[Argument],
    seed: u64,
    tolerance: f64,
) -> Result<(usize, Argument)> {
    let parts =
        text.split_once('=').and_then(|(index, buffer)| Some((index.trim().parse::<usize>().ok()?, buffer)));
    let (index, buffer) = parts.ok_or_else(|| {
        format!("cannot read `--expect {text:.60}`; give an argument's number and a buffer, as in 1=64xf32=2 or 1=@y.npy")
    })?;
    let find = |index: usize| {
        let missing = || {
            format!("`--expect` names argument {index}, and there are {}, counted from 0", arguments.len())
        };
        arguments.get(index).ok_or_else(missing)
    };
    let owner = |argument: &Argument| argument.same_as_index().filter(|&other| other < arguments.len());
    let expected = read(buffer, index, seed)?;
    let expected = owner(&expected).map_or(expected, |other| arguments[other].clone());
    let index = owner(find(index)?).unwrap_or(index);
    find(index)?
        .difference_from(&expected, tolerance)
        .map_err(|error| format!("`--expect {index}`: {error}"))?;
    Ok((index, expected))
}
