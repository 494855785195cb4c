//! What AMD's libraries ask of the simulator.

use super::*;
use std::collections::BTreeMap;

/// Images and their cube maps, and the barrier of a cooperative launch.
const REFUSED: [&str; 4] = ["amdgcn.image.", ".format.", "amdgcn.cube", "amdgcn.ds.gws."];

/// A call of each intrinsic, as a library makes it, but with zeros in place of variables.
fn calls(library: &str) -> BTreeMap<String, String> {
    let path = toolchain(&format!("amdgcn/bitcode/{library}.bc"));
    let one = |line: &str| {
        let (result, rest) = line.split_once(" call ")?.1.split_once("@llvm.")?;
        let (name, rest) = rest.split_once('(')?;
        let arguments = rest.split(") #").next()?.split("), !").next()?.trim_end_matches(')').split(", ");
        let zero = |each: &str| {
            each.split_once('%').map_or(each.into(), |(r#type, _)| format!("{type} zeroinitializer"))
        };
        let arguments: Vec<String> = arguments.map(zero).collect();
        Some((name.into(), format!("call {result} @llvm.{name}({})", arguments.join(", "))))
    };
    let text = output(llvm("llvm-dis").arg(path).args(["-o", "-"]), "");
    text.lines()
        .filter(|line| !line.contains("splat") && !line.contains(".lifetime."))
        .filter_map(one)
        .collect()
}

#[test]
fn every_intrinsic_of_ocml_and_ockl_is_known_but_for_images_and_cooperative_launches() {
    let mut all = calls("ocml");
    all.extend(calls("ockl"));
    assert!(all.len() > 250);
    for (name, call) in all {
        let ir = module(&call);
        if REFUSED.iter().any(|part| name.contains(part)) {
            refused(load_ir("gfx942", &ir), &["does not know", &name]);
        } else if let Err(error) = load_ir("gfx942", &ir).or_else(|_| load_ir("gfx1100", &ir)) {
            panic!("{call}: {error}");
        }
    }
}
