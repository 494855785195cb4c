//! The vendors' own MLIR operations, simulated as they are lowered and as they ship.

use super::first_after;
use crate::support::*;
use gputarget::*;

#[track_caller]
fn gives(names: &[&str], source: &str, threads: u32, given: &str, expected: &str) {
    let context = new_context();
    let module = parse_module(&context, source, "in.mlir").unwrap_or_else(|error| panic!("{error}"));
    for name in names {
        let compiler = Compiler::new(&target(name)).unwrap();
        for device in [Device::simulator(), Device::simulator().with_final_code()] {
            let found =
                device.load(&compiler, &module).and_then(|program| first_after(&program, threads, given));
            assert_eq!(
                found.map_err(|error| error.to_string()).as_deref(),
                Ok(expected),
                "{name} {device:?}"
            );
        }
    }
}

fn listed(prefix: &str, values: impl Iterator<Item = u32>) -> String {
    format!("{prefix}={}", values.map(|value| value.to_string()).collect::<Vec<_>>().join(","))
}

const THREAD: &str =
    "%t = gpu.thread_id x\n%i = arith.index_cast %t : index to i32\n%c0 = arith.constant 0 : index";

#[test]
fn amds_buffers_read_zero_and_drop_writes_past_their_end() {
    const FAT: &str = "memref<?xi32, #amdgpu.address_space<fat_raw_buffer>>";
    let raw = "%x = amdgpu.raw_buffer_load %in[%i] : memref<?xi32>, i32 -> i32
        amdgpu.raw_buffer_store %x -> %out[%i] : i32 -> memref<?xi32>, i32";
    let fat = format!(
        "%from = amdgpu.fat_raw_buffer_cast %in : memref<?xi32> to {FAT}\n%to = amdgpu.fat_raw_buffer_cast %out : memref<?xi32> to {FAT}
         %x = memref.load %from[%t] : {FAT}\nmemref.store %x, %to[%t] : {FAT}"
    );
    for body in [raw, &fat] {
        let source = gpu_kernel("%out: memref<?xi32>, %in: memref<?xi32>", &format!("{THREAD}\n{body}"));
        gives(&["gfx942", "gfx1100"], &source, 6, "4xi32=9 3xi32=5,6,7", "4xi32=5,6,7,0");
    }
}

#[test]
fn amds_own_8_bit_floats_keep_their_nan() {
    let body = format!(
        "{THREAD}\n%byte = memref.load %in[%t] : memref<?xi8>\n%x = arith.bitcast %byte : i8 to f8E5M2FNUZ
         %y = arith.extf %x : f8E5M2FNUZ to f32\nmemref.store %y, %out[%t] : memref<?xf32>"
    );
    let source = gpu_kernel("%out: memref<?xf32>, %in: memref<?xi8>", &body);
    gives(&["gfx942", "gfx90a", "h100"], &source, 3, "3xf32=0 3xi8=0x80,0x40,0xff", "3xf32=nan,1,-57344");
}

#[test]
fn an_asynchronous_copy_feeds_ldmatrix() {
    let body = format!(
        "{THREAD}\n%c8 = arith.constant 8 : index\n%row = arith.remui %t, %c8 : index
         %has_row = arith.cmpi ult, %t, %c8 : index
         scf.if %has_row {{
           %copy = nvgpu.device_async_copy %in[%t, %c0], %s[%t, %c0], 8 : memref<8x8xf16> to memref<8x8xf16, 3>
           %group = nvgpu.device_async_create_group %copy
           nvgpu.device_async_wait %group
         }}
         gpu.barrier
         %pair = nvgpu.ldmatrix %s[%row, %c0] {{numTiles = 1 : i32, transpose = true}} : memref<8x8xf16, 3> -> vector<1x2xf16>
         vector.store %pair, %out[%t, %c0] : memref<32x2xf16>, vector<1x2xf16>"
    );
    let source = gpu_kernel("%out: memref<32x2xf16>, %in: memref<8x8xf16>", &body)
        .replace(" kernel", " workgroup(%s: memref<8x8xf16, 3>) kernel");
    let transposed = listed("32x2xf16", (0..64).map(|index| index % 8 * 8 + index / 8));
    gives(&["sm_80"], &source, 32, &format!("32x2xf16=0 {}", listed("8x8xf16", 0..64)), &transposed);
}

#[test]
fn a_tf32_product_sums_over_the_lanes_of_a_row_and_a_column() {
    let body = format!(
        "{THREAD}\n%x = arith.sitofp %i : i32 to f32\n%zero = arith.constant dense<0.0> : vector<2x2xf32>
         %a = vector.broadcast %x : f32 to vector<2x1xf32>\n%b = vector.broadcast %x : f32 to vector<1x1xf32>
         %d = nvgpu.mma.sync(%a, %b, %zero) {{mmaShape = [16, 8, 4], tf32Enabled}} : (vector<2x1xf32>, vector<1x1xf32>, vector<2x2xf32>) -> vector<2x2xf32>
         %first = vector.extract %d[0, 0] : f32 from vector<2x2xf32>\nmemref.store %first, %out[%t] : memref<32xf32>"
    );
    // Lane 4 r + k holds A[r][k] and B[k][r]; its first result is D[r][2 k].
    let sums = (0..32).map(|lane| (0..4).map(|k| (lane / 4 * 4 + k) * (lane % 4 * 8 + k)).sum());
    gives(&["sm_80"], &gpu_kernel("%out: memref<32xf32>", &body), 32, "32xf32=0", &listed("32xf32", sums));
}

#[test]
fn nvvms_approximate_math_and_predicated_assembly_run() {
    let body = format!(
        r#"{THREAD}
        %x = arith.sitofp %i : i32 to f32\n%four = arith.constant 4.0 : f32\n%odd = arith.trunci %i : i32 to i1
        %power = llvm.call_intrinsic "llvm.nvvm.ex2.approx"(%x) : (f32) -> f32
        %y = llvm.call_intrinsic "llvm.nvvm.div.full"(%power, %four) : (f32, f32) -> f32
        %own = llvm.getelementptr %out[%i] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, f32
        llvm.inline_asm has_side_effects "@$0 st.global.f32 [$1], $2;", "b,l,f" %odd, %own, %y : (i1, !llvm.ptr<1>, f32) -> ()"#
    );
    // The last thread's address is past the buffer, and its predicate is false.
    gives(
        &["sm_80"],
        &gpu_kernel("%out: !llvm.ptr<1>", &body.replace("\\n", "\n")),
        5,
        "4xf32=9",
        "4xf32=9,0.5,9,2",
    );
}

#[test]
fn some_lanes_shuffle_while_the_others_wait_in_a_reduction() {
    let body = format!(
        "{THREAD}\n%one = arith.constant 1 : i32\n%width = arith.constant 32 : i32\n%four = arith.constant 4 : i32
         %is_early = arith.cmpi ult, %i, %four : i32
         %own = scf.if %is_early -> i32 {{
           %other, %valid = gpu.shuffle xor %i, %one, %width : i32
           scf.yield %other : i32
         }} else {{ scf.yield %i : i32 }}
         %total = gpu.subgroup_reduce add %own : (i32) -> i32
         %y = arith.addi %own, %total : i32\nmemref.store %y, %out[%t] : memref<32xi32>"
    );
    let expected = listed("32xi32", (0..32).map(|lane| 496 + if lane < 4 { lane ^ 1 } else { lane }));
    gives(
        &["sm_90", "sm_60", "gfx942"],
        &gpu_kernel("%out: memref<32xi32>", &body),
        32,
        "32xi32=0",
        &expected,
    );
}

pub fn check_warpgroup_operations(device: &Device, target: &Target) {
    use crate::values::*;
    let (context, x, y) = (new_context(), seeded(1, 128 * 64, -4..5, 1.0), seeded(2, 64 * 128, -4..5, 1.0));
    let module = parse_module(&context, include_str!("warpgroup.mlir"), "warpgroup.mlir").unwrap();
    let mapped = |values: &[f64], shape: [u64; 2]| {
        let map =
            hardware::TensorMap::new(&[shape[0] as u32, 64]).with_swizzle(hardware::MapSwizzle::Bytes128);
        buffer("f16", values).with_shape(&shape).unwrap().with_tensor_map(map).unwrap()
    };
    let sums = Argument::zeros(ElementType::F32, &[128, 128]).unwrap();
    let mut given = [mapped(&x, [128, 64]), mapped(&y, [64, 128]), mapped(&[0.0; 128 * 64], [128, 64]), sums];
    let program = device.load(&Compiler::new(target).unwrap(), &module).unwrap();
    let launch = Launch::new([1; 3], [128, 1, 1]).with_dynamic_shared_bytes(65536);
    program.launch("k", &launch, &mut given).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(difference(&values(&given[3]), &product(&x, &transposed(&y, 128), 64), 0.0), None);
    assert_eq!(difference(&values(&given[2]), &x, 0.0), None);
}

#[test]
fn tensor_copies_mbarriers_and_warpgroup_products_of_nvgpu_compile_and_run() {
    compile(include_str!("warpgroup.mlir"), "h100", Format::Binary).unwrap();
    for device in [checked(), checked().with_final_code()] {
        check_warpgroup_operations(&device, &target("h100"));
    }
}
