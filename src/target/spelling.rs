//! Which spellings are one name. The build script shares this file, to index the data.

const LEADING_WORDS: [&str; 10] =
    ["nvidia", "geforce", "tesla", "amd", "radeon", "instinct", "arm", "qualcomm", "broadcom", "jetson"];
const TRAILING_WORDS: [&str; 7] =
    ["gpu", "tensorcore", "graphics", "accelerator", "generation", "edition", "oam"];

/// What is left of a name without case, punctuation and vendor words. Two
/// spellings mean the same target exactly when their keys are equal.
pub(crate) fn key(name: &str) -> String {
    let mut lower = name.to_lowercase();
    if lower.contains('(') {
        lower = lower.replace("(tm)", "").replace("(r)", "");
    }
    lower.retain(char::is_alphanumeric);
    let mut rest = lower.as_str();
    while let Some(shorter) = LEADING_WORDS.iter().find_map(|word| rest.strip_prefix(word)) {
        rest = shorter;
    }
    while let Some(shorter) = TRAILING_WORDS.iter().find_map(|word| rest.strip_suffix(word)) {
        rest = shorter;
    }
    match rest.strip_prefix("compute") {
        Some(number) => format!("sm{number}"),
        None => rest.to_owned(),
    }
}

pub(crate) fn words(name: &str) -> Vec<String> {
    name.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// A looser [`key`], without what changes a product's chip facts at most: memory, board and brand line.
/// A laptop part keeps a mark, since it may have another architecture than its namesake.
pub(crate) fn model(name: &str) -> String {
    const BOARD: [&str; 16] = [
        "pcie",
        "sxm",
        "hbm",
        "gddr",
        "mxm",
        "oem",
        "vf",
        "hf",
        "mxgpu",
        "sff",
        "blackwell",
        "generation",
        "workstation",
        "agx",
        "with",
        "design",
    ];
    const LAPTOP: [&str; 4] = ["laptop", "mobile", "max", "maxq"];
    let words = words(name);
    let (mut model, mut is_laptop) = (String::new(), false);
    for (index, word) in words.iter().map(String::as_str).enumerate() {
        let next = words.get(index + 1).map_or("", String::as_str);
        let stem = word.split(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
        let unit = word.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_memory = unit == "gb" || (unit.is_empty() && next == "gb");
        let is_line = match word {
            // A bare "RTX 6000" could as well be one of its successors.
            "quadro" => next != "rtx",
            "pro" => next.starts_with(['w', 'v']) && next != "vii" && next != "vega",
            "rx" => next == "vega",
            "series" => model.contains(|c: char| c.is_ascii_digit()),
            _ => ["tm", "r", "q", "tegra"].contains(&word),
        };
        is_laptop |= LAPTOP.contains(&word);
        if !(is_memory || is_line || BOARD.contains(&stem) || LAPTOP.contains(&word)) {
            model += word;
        }
    }
    key(&model) + if is_laptop { " laptop" } else { "" }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_drops_vendor_words_only_at_its_ends() {
        assert_eq!(key("NVIDIA GeForce(R) RTX 4090 GPU"), "rtx4090");
        assert_eq!(key("compute_90a"), key("SM-90a"));
        assert_eq!(key("Pro Radeon 7"), "proradeon7");
    }

    #[test]
    fn a_model_forgets_memory_and_board_but_not_that_it_is_a_laptop_part() {
        assert_eq!(model("NVIDIA A100-SXM4-80GB"), model("A100 PCIe 40 GB"));
        assert_eq!(model("RTX 3080 with Max-Q Design"), model("RTX 3080 Laptop GPU"));
        assert_ne!(model("RTX 3080 Mobile"), model("RTX 3080"));
        assert_ne!(model("Quadro RTX 6000"), model("RTX 6000"));
    }
}
