//! Results that seeded points are unlikely to reach.

use crate::support::*;
use gputarget::Launch;

/// Runs `body`, which makes `%r` of `%x`, as plain and as final code on both vendors.
fn assert_gives(types: [&str; 2], body: &str, operand: &str, expected: &str) {
    let [from, to] = types;
    let body =
        format!("{body}\n%zero = arith.constant 0 : index\nmemref.store %r, %out[%zero] : memref<1x{to}>");
    let source = gpu_kernel(&format!("%x: {from}, %out: memref<1x{to}>"), &body);
    for name in ["sm_70", "sm_90", "gfx90a", "gfx942", "gfx950"] {
        for program in [load(&source, name), load_final(&source, name)] {
            let mut given = arguments(&format!("{from}={operand} 1x{to}=0"));
            program.unwrap().launch("k", &Launch::new([1; 3], [1; 3]), &mut given).unwrap();
            assert_eq!(given[1].to_string(), format!("1x{to}={expected}"), "{name}");
        }
    }
}

#[test]
fn an_fma_rounds_once() {
    for (r#type, [x, y, z], expected) in
        [("bf16", ["0.875", "236.0", "1.0e-9"], "207"), ("f16", ["3", "683.0", "6.0e-8"], "2050")]
    {
        let body = format!(
            "%y = arith.constant {y} : {type}\n%z = arith.constant {z} : {type}\n%r = math.fma %x, %y, %z : {type}"
        );
        assert_gives([r#type; 2], &body, x, expected);
    }
}

#[test]
fn the_bits_of_negative_zero_are_nan_in_the_formats_without_it() {
    for format in ["f8E4M3FNUZ", "f8E5M2FNUZ"] {
        let body =
            format!("%small = arith.bitcast %x : i8 to {format}\n%r = arith.extf %small : {format} to f16");
        assert_gives(["i8", "f16"], &body, "-128", "nan");
    }
}
