use crate::support::*;
use gputarget::*;

const LAB: &str = r#"format = 1

[[target]]
name = "lab-gpu"
inherits = "h100"
aliases = ["Käthe's GPU"]
wgp.max_workgroup_memory_bytes = 65536
chip = { wgp_count = 16, extra = { rack = "b7" } }

[[target]]
name = "mi300x"
chip.wgp_count = 38
"#;

fn with(bytes: impl AsRef<[u8]>) -> Result<Database, TargetError> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("lab.toml"), bytes).unwrap();
    let mut database = Database::builtin().clone();
    database.add_file(folder.path().join("lab.toml")).map(|()| database)
}

#[test]
fn a_file_adds_and_overrides_targets() {
    let database = with(LAB).unwrap();
    let lab = database.get("käthe's gpu").unwrap();
    assert_eq!((lab.name(), lab.arch(), lab.wgp().max_workgroup_memory_bytes), ("lab-gpu", "sm_90a", 65536));
    assert_eq!(lab.wgp().mma, target("h100").wgp().mma);
    assert_eq!(database.get("AMD Instinct MI300X").unwrap().chip().unwrap().wgp_count, 38);
    assert_eq!(target("mi300x").chip().unwrap().wgp_count, 304);
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let saved = format!("\u{feff}{}", LAB.replace('\n', "\r\n"));
    assert_eq!(with(saved).unwrap().get("lab-gpu"), with(LAB).unwrap().get("lab-gpu"));
}

#[test]
fn a_fault_in_a_file_is_named_with_its_line() {
    refused(with(LAB.replace("wgp_count = 38", "wgp_cuont = 38")), &["lab.toml:12", "wgp_cuont"]);
    refused(with(LAB.replace("\"h100\"", "\"h10\"")), &["lab.toml:5", "did you mean"]);
    refused(with(LAB.replace("65536", "0")), &["lab.toml:4", "max_workgroup_memory_bytes"]);
    refused(with(LAB.replace("format = 1", "format = 2")), &["lab.toml:1", "format 1"]);
    refused(with(LAB.replace("format = 1", "")), &["format = 1"]);
    let cycle = "format = 1\n[[target]]\nname = 'a'\ninherits = 'b'\n[[target]]\nname = 'b'\ninherits = 'a'";
    refused(with(cycle), &["lab.toml:7", "a -> b -> a"]);
    refused(with(format!("{LAB}#{}", " ".repeat(1 << 20))), &["1 MiB"]);
    refused(with(LAB.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), &["UTF-8"]);
}

#[test]
fn an_unknown_architecture_opens_and_is_given_to_no_vendor_that_it_does_not_name() {
    let renamed =
        |parent: &str, arch: &str| with(LAB.replace("\"h100\"", &format!("'{parent}'\narch = '{arch}'")));
    assert_eq!(renamed("mi250", "gfx9999").unwrap().get("lab-gpu").unwrap().api(), Api::Hip);
    let (context, next) = (new_context(), renamed("mi250", "next").unwrap().get("lab-gpu").unwrap());
    next.to_attribute(&context, AttrForm::Native).unwrap();
    for form in [AttrForm::Nvvm, AttrForm::Rocdl] {
        refused(next.to_attribute(&context, form), &["no vendor's", "`sm_`", "`gfx`"]);
    }
}
