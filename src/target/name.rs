//! Names as drivers print them and as people type them.

use super::{
    platform::Vendor,
    spelling::{key, words},
};

/// Reads a compute capability as `nvidia-smi` prints it: `9.0`.
pub(crate) fn capability(name: &str) -> Option<(u8, u8)> {
    let (major, minor) = name.trim().split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

/// Whether `key` is `prefix`, three digits and an optional `l`; if so, the model.
pub(crate) fn model_number<'a>(key: &'a str, prefix: &str) -> Option<&'a str> {
    let model = key.strip_prefix(prefix)?;
    let digits = model.strip_suffix('l').unwrap_or(model);
    (digits.len() == 3 && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(model)
}

/// The product within what Mesa, Vulkan, OpenGL or lspci print: `AMD Radeon RX 7600 (RADV NAVI33)`.
pub(crate) fn without_notes(name: &str) -> &str {
    const NOTES: [&str; 8] = ["radv", "radeonsi", "nvk", "nvgpu", "drm ", "llvm ", "rev ", "uuid"];
    let is_note = |&(at, _): &(usize, &str)| {
        let inside = name[at + 1..].split(')').next().unwrap_or_default().to_lowercase();
        NOTES.iter().any(|note| inside.contains(note))
    };
    // A name has few brackets, and the limit keeps any other text quick.
    let name = name.match_indices('(').take(8).find(is_note).map_or(name, |(at, _)| &name[..at]).trim();
    let name = name.strip_suffix("/PCIe/SSE2").unwrap_or(name);
    name.strip_suffix(']').and_then(|name| name.rsplit_once('[')).map_or(name, |(_, product)| product)
}

/// Whose GPU a name is meant for, if one of its words tells.
pub(crate) fn vendor(name: &str) -> Option<Vendor> {
    let of_word = |word: &String| {
        Some(match word.split(|c: char| c.is_ascii_digit()).next()? {
            "nvidia" | "geforce" | "quadro" | "tesla" | "titan" | "rtx" | "gtx" | "jetson" | "tegra"
            | "grid" | "sm" | "compute" => Vendor::Nvidia,
            "amd" | "ati" | "radeon" | "instinct" | "firepro" | "ryzen" | "rx" | "mi" | "vega" | "gfx"
            | "rdna" | "cdna" => Vendor::Amd,
            "apple" => Vendor::Apple,
            "arm" | "mali" => Vendor::Arm,
            "qualcomm" | "adreno" => Vendor::Qualcomm,
            "broadcom" | "videocore" => Vendor::Broadcom,
            "intel" | "arc" => Vendor::Other,
            _ => return None,
        })
    };
    words(name).iter().find_map(of_word)
}

/// The GPU that a virtual GPU or a MIG instance is part of: `A100` for `GRID A100-4C`.
pub(crate) fn whole_gpu(name: &str) -> Option<&str> {
    if let Some((gpu, _)) = name.split_once(" MIG ").or_else(|| name.split_once(" mig ")) {
        return Some(whole_gpu_of_profile(gpu).unwrap_or(gpu));
    }
    whole_gpu_of_profile(name)
}

fn whole_gpu_of_profile(name: &str) -> Option<&str> {
    let (gpu, profile) = name.trim().rsplit_once('-')?;
    let gigabytes = profile.strip_suffix(['Q', 'C', 'B', 'A', 'q', 'c', 'b', 'a'])?;
    gigabytes.parse::<u8>().is_ok().then(|| gpu.split_once("GRID ").map_or(gpu, |(_, gpu)| gpu))
}

/// A name that can be suggested.
pub(crate) struct Known<'a> {
    pub key: &'a str,
    pub name: &'a str,
    pub vendor: Option<Vendor>,
}

/// The names that are most like `unknown`, best first. All are of one vendor: the one that its
/// words tell, or else that of the best.
pub(crate) fn suggestions<'a>(unknown: &str, known: impl Iterator<Item = Known<'a>>) -> Vec<String> {
    const MIN_SIMILARITY: f64 = 0.75;
    const LONGEST_NAME: usize = 64;
    let start: String = key(unknown).chars().take(LONGEST_NAME).collect();
    let mut scored: Vec<(f64, Known)> = known
        .map(|known| (strsim::jaro_winkler(&start, known.key), known))
        .filter(|(score, _)| *score >= MIN_SIMILARITY)
        .collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.name.cmp(b.1.name)));
    let vendor = vendor(unknown).or_else(|| scored.first()?.1.vendor);
    let mut names: Vec<String> = Vec::new();
    for (_, known) in scored.iter().filter(|(_, known)| known.vendor == vendor) {
        if names.len() < 4 && !names.iter().any(|seen| seen == known.name) {
            names.push(known.name.into());
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_and_profiles_are_cut_off() {
        assert_eq!(without_notes("AMD Radeon(TM) RX 7600 (RADV NAVI33)"), "AMD Radeon(TM) RX 7600");
        assert_eq!(without_notes("AD102 [GeForce RTX 4090] (rev a1)"), "GeForce RTX 4090");
        let parts = ["GRID A100-4C", "H100 MIG 1g.10gb", "A100-SXM4"];
        assert_eq!(parts.map(whole_gpu), [Some("A100"), Some("H100"), None]);
    }
}
