//! Small random changes to PTX.

use super::write::{instruction, number};
use rand::{RngExt, rngs::SmallRng, seq::IndexedRandom};

const SIGNS: &[&str] = &[
    "{", "}", "(", ")", "[", "]", "<", ">", ",", ";", ":", "|", "!", "-", "@", "_", "\"", "/*", "é", "\0",
    "=",
];

/// Words, numbers, modifiers with their dot, and single other characters.
fn pieces(line: &str) -> Vec<String> {
    let is_letter = |c: char| c.is_ascii_alphanumeric() || "_%$".contains(c);
    let characters: Vec<_> = line.chars().collect();
    characters.chunk_by(|&a, &b| (is_letter(a) || a == '.') && is_letter(b)).map(String::from_iter).collect()
}

/// `other` lends lines and words.
pub fn mutate(random: &mut SmallRng, text: &str, other: &str) -> String {
    let lines_of = |text: &str| text.split_inclusive(['\n', ';']).map(String::from).collect::<Vec<_>>();
    let (mut lines, others) = (lines_of(text), lines_of(other));
    for _ in 0..*[1, 1, 1, 2, 3, 8].choose(random).unwrap() {
        let has_code = |line: &String| {
            !line.trim().is_empty() && !line.trim().starts_with("//") && !line.contains(".loc\t")
        };
        let places: Vec<_> = (0..lines.len()).filter(|&place| has_code(&lines[place])).collect();
        let (Some(&place), Some(&second)) = (places.choose(random), places.choose(random)) else { break };
        match random.random_range(0..20) {
            0 | 1 => _ = lines.remove(place),
            2 | 3 => lines.swap(place, second),
            4 | 5 => lines.insert(place, lines[second].clone()),
            6 => lines.insert(place, others.choose(random).unwrap().clone()),
            7 => lines.insert(place, instruction(random)),
            8 if random.random_ratio(1, 4) => lines.truncate(place),
            _ => {
                let lender = if random.random_ratio(1, 4) { &others } else { &lines };
                let lent: Vec<_> = (0..20).flat_map(|_| pieces(lender.choose(random).unwrap())).collect();
                lines[place] = changed(random, pieces(&lines[place]), &lent);
            }
        }
    }
    lines.concat()
}

fn changed(random: &mut SmallRng, mut pieces: Vec<String>, lent: &[String]) -> String {
    let places: Vec<_> = (0..pieces.len()).filter(|&place| !pieces[place].trim().is_empty()).collect();
    let is_rough = random.random_ratio(1, 4);
    let words: Vec<_> = places
        .iter()
        .copied()
        .filter(|&place| is_rough || pieces[place].len() > 1 || pieces[place].parse::<u8>().is_ok())
        .collect();
    let Some(&place) = words.choose(random) else { return pieces.concat() };
    let old = &pieces[place];
    // Those that start alike often fit.
    let kind = |word: &str| {
        word.trim_end_matches(char::is_numeric)
            .chars()
            .take(if word.starts_with('%') { 3 } else { 1 })
            .collect::<String>()
    };
    let alike: Vec<_> = lent.iter().filter(|word| kind(word) == kind(old)).collect();
    pieces[place] = match random.random_range(0..6) {
        0 if is_rough => String::new(),
        1 if is_rough => old.repeat(random.random_range(2..500)),
        2 | 3 if is_rough => format!("{}{old}", SIGNS.choose(random).unwrap()),
        _ if is_rough => lent.choose(random).unwrap_or(old).clone(),
        0 => number(random).to_string(),
        _ if old.starts_with(char::is_numeric) => number(random).to_string(),
        _ => alike.choose(random).copied().unwrap_or(old).clone(),
    };
    pieces.concat()
}
