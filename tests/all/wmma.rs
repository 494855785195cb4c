//! `gpu.subgroup_mma_*`.

use crate::{support::*, values::*};
use gputarget::*;

fn matrix(shape: &str, role: char) -> String {
    format!("!gpu.mma_matrix<{shape}, \"{role}Op\">")
}

fn load_as(name: &str, memory: &str, element: &str, matrix: &str) -> String {
    format!(
        "%{name} = gpu.subgroup_mma_load_matrix %{memory}[%z, %z] {{leadDimension = 32 : index}} : memref<32x32x{element}> -> {matrix}\n"
    )
}

/// `body` has `%x` and `%y` of the type `M`, and defines `%r`, of the type `R`.
fn source(from: &str, to: &str, body: &str) -> String {
    let [m, r] = [from, to].map(|element| matrix(&format!("16x16x{element}"), 'C'));
    let body = format!(
        "%z = arith.constant 0 : index\n{}{}{}\ngpu.subgroup_mma_store_matrix %r, %c[%z, %z] {{leadDimension = 32 : index}} : {r}, memref<32x32x{to}>",
        load_as("x", "a", from, &m),
        load_as("y", "b", from, &m),
        body.replace('M', &m).replace('R', &r)
    );
    gpu_kernel(&format!("%a: memref<32x32x{from}>, %b: memref<32x32x{from}>, %c: memref<32x32x{to}>"), &body)
}

/// The same on both vendors.
fn tile(source: &str, arguments: &str) -> Vec<String> {
    let on = |name| {
        compile(source, if name == "h100" { "v100" } else { name }, Format::Binary).unwrap();
        let all = simulate(source, name, target(name).subgroup_size(), arguments).unwrap().pop().unwrap();
        let values: Vec<_> = all.split_once('=').unwrap().1.split(',').collect();
        values
            .chunks(32)
            .take(16)
            .flat_map(|row| &row[..16])
            .map(|value| value.to_string())
            .collect::<Vec<_>>()
    };
    let [nvidia, amd] = ["h100", "rx9070xt"].map(on);
    assert_eq!(nvidia, amd);
    nvidia
}

#[test]
fn elementwise_operations_on_floats_are_right() {
    for element in ["f16", "f32"] {
        for (name, y, expected) in [
            ("addf", "2", "7"),
            ("subf", "2", "3"),
            ("mulf", "2", "10"),
            ("divf", "2", "2.5"),
            ("maxf", "2", "5"),
            ("minf", "2", "2"),
            ("maxf", "nan", "nan"),
            ("negatef", "2", "-5"),
        ] {
            let operands = if name == "negatef" { "%x : (M)" } else { "%x, %y : (M, M)" };
            let source = source(
                element,
                element,
                &format!("%r = gpu.subgroup_mma_elementwise {name} {operands} -> R"),
            );
            let results = tile(&source, &format!("32x32x{element}=5 32x32x{element}={y} 32x32x{element}=0"));
            assert_eq!(results, [expected; 256], "{name} {element}");
        }
    }
}

#[test]
fn an_accumulator_extends_with_each_element_in_its_place() {
    let values: Vec<_> = (0..1024).map(|n| format!("-{n}")).collect();
    let source = source("f16", "f32", "%r = gpu.subgroup_mma_elementwise extf %x : (M) -> R");
    let expected: Vec<_> = values.chunks(32).take(16).flat_map(|row| row[..16].to_vec()).collect();
    assert_eq!(tile(&source, &format!("32x32xf16={} 32x32xf16=0 32x32xf32=0", values.join(","))), expected);
}

/// The simulator's reading of the instruction that extends, on a kernel of clang's.
#[test]
fn clangs_product_with_a_narrower_accumulator_is_right() {
    let code = "void __attribute__((nvptx_kernel)) k(const int *a, const int *c, float *d) {
        int x[8], y[8], sum[4]; float result[8];
        __hmma_m16n16k16_ld_a(x, a, 16, 0); __hmma_m16n16k16_ld_b(y, a, 16, 0); __hmma_m16n16k16_ld_c_f16(sum, c, 16, 0);
        __hmma_m16n16k16_mma_f32f16(result, x, y, sum, 0, 0);
        __hmma_m16n16k16_st_c_f32(d, result, 16, 0); }";
    let flags = "-x c --target=nvptx64-nvidia-cuda -march=sm_80 --cuda-feature=+ptx70 -nogpulib -O2 -S -emit-llvm - -o -";
    let ir = output(llvm("clang").args(flags.split(' ')), code);
    let program =
        Device::simulator().load_llvm_ir(&Compiler::new(&target("sm_80")).unwrap(), ir.as_bytes()).unwrap();
    let addends: Vec<_> = (0..256).map(|n| n.to_string()).collect();
    let mut given = arguments(&format!("256xf16=100 256xf16={} 256xf32=0", addends.join(",")));
    program.launch("k", &Launch::new([1; 3], [32, 1, 1]), &mut given).unwrap();
    assert_eq!(given[2].to_vec::<f32>().unwrap(), (160_000..160_256).map(|n| n as f32).collect::<Vec<_>>());
}

#[test]
fn a_lane_reads_and_writes_its_own_elements() {
    let body = "%eight = arith.constant 8 : index\n%one = arith.constant 1 : index
        %r = scf.for %i = %z to %eight step %one iter_args(%all = %y) -> M {
          %e = gpu.subgroup_mma_extract_thread_local %x[%i] : M -> f16\n%f = arith.mulf %e, %e : f16
          %next = gpu.subgroup_mma_insert_thread_local %f, %all[%i] : f16, M -> M\nscf.yield %next : M }";
    assert_eq!(tile(&source("f16", "f16", body), "32x32xf16=3 32x32xf16=0 32x32xf16=0"), ["9"; 256]);
}

#[test]
fn every_shape_and_type_assembles_and_others_are_refused() {
    let mut cases = vec![([16, 16, 8], "f32", "f32"), ([8, 8, 4], "f64", "f64")];
    for shape in [[16, 16, 16], [32, 8, 16], [8, 32, 16]] {
        cases.extend(
            [("f16", "f16"), ("f16", "f32"), ("si8", "i32"), ("ui8", "i32")]
                .map(|(factor, sum)| (shape, factor, sum)),
        );
    }
    in_parallel(&cases, |index, &([m, n, k], factor, sum)| {
        let [a, b, c] = [(m, k, factor, 'A'), (k, n, factor, 'B'), (m, n, sum, 'C')]
            .map(|(rows, columns, element, role)| matrix(&format!("{rows}x{columns}x{element}"), role));
        let stored = factor.trim_start_matches(['s', 'u']);
        let names = if sum == "i32" {
            "addi subi muli divs divu negates"
        } else {
            "addf subf mulf divf maxf minf negatef"
        };
        let mut body = format!(
            "%z = arith.constant 0 : index\n{}{}{}",
            load_as("a0", "f", stored, &a),
            load_as("b", "f", stored, &b).replace("index}", "index, transpose}"),
            load_as("c0", "s", sum, &c)
        );
        for (value, ty, scalar) in [("a", &a, ("%x", factor)), ("c", &c, ("%y", sum))] {
            let mut other = format!("%{value}0");
            if sum != "f64" {
                body += &format!("%{value}_filled = gpu.subgroup_mma_constant_matrix {} : {ty}\n", scalar.0);
                other = format!("%{value}_filled");
            }
            for (step, name) in names.split(' ').enumerate() {
                let operands = if name.starts_with("neg") {
                    format!(": ({ty})")
                } else {
                    format!(", {other} : ({ty}, {ty})")
                };
                body += &format!(
                    "%{value}{} = gpu.subgroup_mma_elementwise {name} %{value}{step} {operands} -> {ty}\n",
                    step + 1
                );
            }
            // The verifier wants signless elements here, which matrices of bytes do not have.
            let last = format!("%{value}{}", names.split(' ').count());
            body += &match scalar.1.ends_with("i8") {
                true => format!("%{value} = gpu.subgroup_mma_elementwise negates {last} : ({ty}) -> {ty}\n"),
                false => format!(
                    "%{value}_own = gpu.subgroup_mma_extract_thread_local {last}[%z] : {ty} -> {0}
                     %{value} = gpu.subgroup_mma_insert_thread_local %{value}_own, %{value}1[%z] : {0}, {ty} -> {ty}\n",
                    scalar.1
                ),
            };
        }
        body += &format!(
            "%r = gpu.subgroup_mma_compute %a, %b, %c : {a}, {b} -> {c}\ngpu.subgroup_mma_store_matrix %r, %s[%z, %z] {{leadDimension = 32 : index}} : {c}, memref<32x32x{sum}>"
        );
        let source = gpu_kernel(
            &format!("%f: memref<32x32x{stored}>, %s: memref<32x32x{sum}>, %x: {factor}, %y: {sum}"),
            &body,
        );
        let level = [OptLevel::O0, OptLevel::O3][index % 2];
        compile_with(&source, "a100", Format::Binary, options(|o| o.opt_level = level))
            .unwrap_or_else(|error| panic!("{a}: {error}"));
        assert_has(
            compile(&source, "a100", Format::Assembly).unwrap().text().unwrap(),
            &[&format!("wmma.mma.sync.aligned.row.col.m{m}n{n}k{k}")],
        );
    });
    let refuses = |source: String, parts: &[&str]| refused(compile(&source, "h100", Format::Assembly), parts);
    refuses(
        source("f32", "f32", "%r = gpu.subgroup_mma_elementwise addi %x, %y : (M, M) -> R"),
        &["`addi`", "integers"],
    );
    refuses(
        source("f32", "f32", "%r = gpu.subgroup_mma_elementwise addf %x : (M) -> R"),
        &["`addf`", "2 of"],
    );
    refuses(
        source("f32", "f32", "%r = gpu.subgroup_mma_elementwise negatef %x : (M) -> R")
            .replace("16x16", "5x16"),
        &["in.mlir:3:", "16x16x16", "5x16xf32"],
    );
}

#[test]
fn a_factor_keeps_its_order_through_a_loop() {
    let [a, b] = ['A', 'B'].map(|role| matrix("16x16xf16", role));
    let transposed = |name| load_as(name, "a", "f16", &a).replace("index}", "index, transpose}");
    let body = format!(
        "{}{}%r, %unused = affine.for %i = 0 to 3 iter_args(%sum = %x, %ahead = %first) -> (M, {a}) {{
           {}%more = gpu.subgroup_mma_compute %ahead, %right, %sum : {a}, {b} -> M\naffine.yield %more, %next : M, {a} }}",
        transposed("first"),
        load_as("right", "b", "f16", &b),
        transposed("next")
    );
    let code = compile(&source("f16", "f16", &body), "sm_80", Format::Assembly).unwrap();
    assert_has(code.text().unwrap(), &["wmma.mma.sync.aligned.col.row"]);
}

#[test]
fn each_shape_and_type_multiplies_on_amd_through_a_function_and_a_loop() {
    let mut cases = vec![([16, 16, 8], "f32", "f32"), ([8, 8, 4], "f64", "f64")];
    for shape in [[16, 16, 16], [32, 8, 16], [8, 32, 16]] {
        cases.extend(
            [("f16", "f16"), ("f16", "f32"), ("si8", "i32"), ("ui8", "i32")]
                .map(|(factor, sum)| (shape, factor, sum)),
        );
    }
    in_parallel(&cases, |_, &([m, n, k], factor, sum)| {
        let [a, b, c] = [(m, k, factor, 'A'), (k, n, factor, 'B'), (m, n, sum, 'C')]
            .map(|(rows, columns, element, role)| matrix(&format!("{rows}x{columns}x{element}"), role));
        let stored = factor.trim_start_matches(['s', 'u']);
        let body = format!(
            "%z = arith.constant 0 : index\n%o = arith.constant 16 : index\n{}{}{}
             %r = affine.for %i = 0 to 2 iter_args(%all = %c) -> {c} {{
               %more = func.call @step(%a, %b, %all) : ({a}, {b}, {c}) -> {c}\naffine.yield %more : {c} }}
             gpu.subgroup_mma_store_matrix %r, %s[%z, %z] {{leadDimension = 32 : index}} : {c}, memref<32x32x{sum}>",
            load_as("a", "f", stored, &a).replace("%z]", "%o]"),
            load_as("b", "f", stored, &b).replace("index}", "index, transpose}"),
            load_as("c", "s", sum, &c)
        );
        let step = format!(
            "func.func @step(%a: {a}, %b: {b}, %c: {c}) -> {c} {{ %r = gpu.subgroup_mma_compute %a, %b, %c : {a}, {b} -> {c}\nreturn %r : {c} }}\ngpu.func"
        );
        let source = gpu_kernel(&format!("%f: memref<32x32x{stored}>, %s: memref<32x32x{sum}>"), &body)
            .replacen("gpu.func", &step, 1);
        let x = seeded(
            1,
            1024,
            [("si8", -128..128), ("ui8", 0..256)]
                .into_iter()
                .find(|it| it.0 == factor)
                .map_or(-3..4, |it| it.1),
            1.0,
        );
        let dot =
            |i: usize, j: usize| (0..k).map(|along| x[32 * i + 16 + along] * x[32 * j + along]).sum::<f64>();
        let expected: Vec<_> = (0..1024)
            .map(|at| if at / 32 < m && at % 32 < n { 1.0 + 2.0 * dot(at / 32, at % 32) } else { 1.0 })
            .collect();
        for name in ["a100", "mi100", "mi250x", "mi300x", "mi355x", "rx7900xtx", "rx9070xt", "mi455x"] {
            let has_it =
                target(name).wgp().mma.iter().any(|mma| mma.element_type(Operand::A).to_string() == stored);
            if !has_it && name != "a100" {
                refused(compile(&source, name, Format::Binary), &["no matrix instruction for", "use f16"]);
                continue;
            }
            compile(&source, name, Format::Binary).unwrap_or_else(|error| panic!("{a} on {name}: {error}"));
            let mut given = [buffer(stored, &x), buffer(sum, &[1.0; 1024])]
                .map(|buffer| buffer.with_shape(&[32, 32]).unwrap());
            let program = checked().with_final_code().load(
                &Compiler::new(&target(name)).unwrap(),
                &parse_module(&new_context(), &source, "in.mlir").unwrap(),
            );
            program
                .unwrap()
                .launch("k", &Launch::new([1; 3], [target(name).subgroup_size(), 1, 1]), &mut given)
                .unwrap();
            assert_eq!(difference(&values(&given[1]), &expected, 0.0), None, "{a} to {c} on {name}");
        }
    });
}

#[test]
fn a_factor_keeps_its_own_order_through_a_loop_and_cannot_have_both() {
    let [a, b, c] =
        [("f16", 'A'), ("f16", 'B'), ("f32", 'C')].map(|(it, role)| matrix(&format!("16x16x{it}"), role));
    let source = |carried: &str| {
        let body = format!(
            "%z = arith.constant 0 : index\n%one = arith.constant 1 : index\n%two = arith.constant 2 : index\n{}{}{}{}
            %r:3 = scf.for %i = %z to %two step %one iter_args(%p = %x, %q = %t, %sum = %s) -> ({a}, {a}, {c}) {{
              %u = gpu.subgroup_mma_compute %p, %y, %sum : {a}, {b} -> {c}
              %v = gpu.subgroup_mma_compute %q, %y, %u : {a}, {b} -> {c}
              scf.yield {carried}, %v : {a}, {a}, {c}
            }}
            gpu.subgroup_mma_store_matrix %r#2, %c[%z, %z] {{leadDimension = 32 : index}} : {c}, memref<32x32xf32>",
            load_as("x", "a", "f16", &a),
            load_as("t", "a", "f16", &a).replace("index}", "index, transpose}"),
            load_as("y", "b", "f16", &b),
            load_as("s", "c", "f32", &c),
        );
        gpu_kernel("%a: memref<32x32xf16>, %b: memref<32x32xf16>, %c: memref<32x32xf32>", &body)
    };
    let counting: Vec<_> = (0..1024).map(|it| (it % 32).to_string()).collect();
    let sums = tile(&source("%p, %q"), &format!("32x32xf16={} 32x32xf16=1 32x32xf32=0", counting.join(",")));
    // Twice the sum of a row, and of a column.
    assert_eq!([&sums[0], &sums[16]], ["240", "272"]);
    refused(compile(&source("%q, %p"), "a100", Format::Assembly), &["a factor of one order"]);
}
