//! IR in a later LLVM's spelling. The values are those of its language reference.

use crate::support::*;
use gputarget::*;

fn kernel_storing(r#type: &str, constant: &str) -> String {
    format!(
        "; half 0.1 \"\r\ndefine amdgpu_kernel void @k(ptr addrspace(1) %f0x3C00) {{\r\n\
         store {type} {constant}, ptr addrspace(1) %f0x3C00\r\nret void }}"
    )
}

fn load(ir: &str) -> Result<Program, RunError> {
    Device::simulator().load_llvm_ir(&Compiler::new(&target("gfx942"))?, ir.as_bytes())
}

#[test]
fn floats_keep_their_bits() {
    for (r#type, constant, bits) in [
        ("half", "1.802980e-01", 0x31c5_u64),
        ("half", "-qnan", 0xfe00),
        ("half", "f0x0001", 1),
        ("bfloat", "f0x3DCD", 0x3dcd),
        ("bfloat", "+inf", 0x7f80),
        ("float", "1.000000e-01", 0x3dcc_cccd),
        ("float", "1.401300e-45", 1),
        ("float", "-0.000000e+00", 0x8000_0000),
        ("float", "+snan(0x1)", 0x7f80_0001),
        ("float", "-nan(0xAE98)", 0xffc0_ae98),
        ("<2 x float>", "<float -inf, float f0xFF7FFFFF>", 0xff7f_ffff_ff80_0000),
        ("double", "f0x400921FB54442D11", 0x4009_21fb_5444_2d11),
        ("double", "+snan(0x4000000000000)", 0x7ff4_0000_0000_0000),
    ] {
        let mut given = arguments("1xi64=0");
        let program = load(&kernel_storing(r#type, constant)).unwrap();
        program.launch("k", &Launch::new([1; 3], [1; 3]), &mut given).unwrap();
        assert_eq!(given[0].bytes(), bits.to_le_bytes(), "{type} {constant}");
    }
    for constant in ["f0x3C000000", "+snan(0x0)", "+nan(0x200)", "1.0e+10", "1.0e-10"] {
        refused(load(&kernel_storing("half", constant)), &[":3:"]);
    }
}

#[test]
fn the_denormal_mode_and_the_processor_are_read() {
    let ir = |mode: &str| {
        format!(
            "target triple = \"amdgpu9.0a-amd-amdhsa\"
             define amdgpu_kernel void @k(ptr addrspace(1) %p) denormal_fpenv({mode}) {{
               %x = load float, ptr addrspace(1) %p
               %y = fadd float %x, %x
               store float %y, ptr addrspace(1) %p
               ret void }}"
        )
    };
    assert_eq!(Target::stated_in_llvm_ir(ir("ieee").as_bytes(), "in.ll").unwrap(), [target("gfx90a")]);
    for (mode, doubled) in [("preservesign|preservesign, float: ieee", 2_u32), ("float: preservesign", 0)] {
        let mut given = arguments("1xi32=1");
        load(&ir(mode)).unwrap().launch("k", &Launch::new([1; 3], [1; 3]), &mut given).unwrap();
        assert_eq!(given[0].bytes(), doubled.to_le_bytes(), "{mode}");
    }
}
