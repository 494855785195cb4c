//! `mma`, and the instructions that move its fragments. The places are the PTX ISA's formulas, one shape at a time.

use super::{by_lane, packed, range};
use crate::{support::*, values::*};
use gputarget::*;
use std::process::Command;

const HEADER: &str = ".version 8.7\n.target sm_90\n.address_size 64\n";

/// A kernel whose lanes each load their part of every argument but the last into `%a0`, `%b0` and so on, run
/// `body`, and store `%d0` and on. In `body`, `A` to `D` stand for the lists of registers.
fn lane_kernel(name: &str, body: &str, arguments: &[Argument]) -> String {
    let (mut parameters, mut before, mut after, mut body) =
        (Vec::new(), String::new(), String::new(), body.to_owned());
    for (index, argument) in arguments.iter().enumerate() {
        let letter = if index + 1 == arguments.len() { 'd' } else { char::from(b'a' + index as u8) };
        let (bytes, size) =
            (argument.bytes().len() / 32, if argument.element() == ElementType::F64 { 8 } else { 4 });
        let (count, bits) = (bytes / size, 8 * size);
        parameters.push(format!(".param .u64 {letter}"));
        before += &format!(
            ".reg .b{bits} %{letter}<{count}>; .reg .b64 %at_{letter};
             ld.param.u64 %at_{letter}, [{letter}]; mad.wide.u32 %at_{letter}, %lane, {bytes}, %at_{letter};\n"
        );
        for register in 0..count {
            let (name, place) =
                (format!("%{letter}{register}"), format!("[%at_{letter}+{}]", register * size));
            match letter {
                'd' => after += &format!("st.b{bits} {place}, {name};\n"),
                _ => before += &format!("ld.b{bits} {name}, {place};\n"),
            }
        }
        let list: Vec<String> = (0..count).map(|register| format!("%{letter}{register}")).collect();
        body = body.replace(letter.to_ascii_uppercase(), &format!("{{{}}}", list.join(", ")));
    }
    format!(
        ".visible .entry {name}({}) {{\n.reg .b32 %lane; mov.u32 %lane, %laneid;\n{before}{body}\n{after}ret; }}\n",
        parameters.join(", ")
    )
}

struct Case {
    body: String,
    inputs: Vec<Argument>,
    expected: Argument,
}

fn load(name: &str, kernels: &str) -> Result<Program, RunError> {
    let header = HEADER.replace("sm_90", name);
    Device::simulator().load_ptx(&target(name), format!("{header}{kernels}"), "in.ptx")
}

/// ptxas must accept them too.
fn check(cases: Vec<Case>) {
    let arguments = |case: &Case| {
        let mut result = case.expected.clone();
        result.bytes_mut().fill(0);
        [&case.inputs[..], &[result]].concat()
    };
    let kernel =
        |(index, case): (usize, &Case)| lane_kernel(&format!("k{index}"), &case.body, &arguments(case));
    let kernels: String = cases.iter().enumerate().map(kernel).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{HEADER}{kernels}")).unwrap();
    let mut ptxas = Command::new(toolchain("nvidia/cu13/bin/ptxas"));
    output(ptxas.args(["-arch=sm_90", "-O0", "-o", "/dev/null"]).arg(file.path()), "");

    let program = load("sm_90", &kernels).unwrap();
    for (index, case) in cases.iter().enumerate() {
        let mut given = arguments(case);
        program.launch(&format!("k{index}"), &Launch::new([1; 3], [32, 1, 1]), &mut given).unwrap();
        let found = values(given.last().unwrap());
        assert_eq!(difference(&found, &values(&case.expected), 0.0), None, "{}", case.body);
    }
}

fn element(r#type: &str) -> &str {
    match r#type {
        "tf32" => "f32",
        "e4m3" => "f8E4M3FN",
        "e5m2" => "f8E5M2",
        "s32" => "i32",
        "s8" => "i8",
        "u8" => "ui8",
        "s4" => "i4",
        same => same,
    }
}

/// From the thread's place in its group of four and the element's number: A's row below the group's and its
/// column, or B's row.
type Left = fn(usize, usize) -> (usize, usize);
type Right = fn(usize, usize) -> usize;

#[rustfmt::skip]
const SHAPES: [(&str, [usize; 2], Left, Right); 15] = [
    ("f16 bf16", [16, 8], |t, i| (i / 2 * 8, t * 2 + (i & 1)), |t, i| t * 2 + i),
    ("f16 bf16", [16, 16], |t, i| ((i & 2) * 4, t * 2 + (i & 1) + i / 4 * 8), |t, i| t * 2 + (i & 1) + i / 2 * 8),
    ("f64", [8, 4], |t, _| (0, t), |t, _| t),
    ("tf32 f64", [16, 4], |t, i| (i * 8, t), |t, _| t),
    ("tf32 f64", [16, 8], |t, i| (i % 2 * 8, t + i / 2 * 4), |t, i| t + i * 4),
    ("f64", [16, 16], |t, i| (i % 2 * 8, t + i * 2 - i % 2 * 2), |t, i| t + i * 4),
    ("s8 u8", [8, 16], |t, i| (0, t * 4 + i), |t, i| t * 4 + i),
    ("s8 u8 e4m3 e5m2", [16, 16], |t, i| (i / 4 * 8, t * 4 + (i & 3)), |t, i| t * 4 + i),
    ("s8 u8 e4m3 e5m2", [16, 32], |t, i| ((i & 4) * 2, t * 4 + (i & 3) + i / 8 * 16), |t, i| t * 4 + (i & 3) + i / 4 * 16),
    ("s4 u4", [8, 32], |t, i| (0, t * 8 + i), |t, i| t * 8 + i),
    ("s4 u4", [16, 32], |t, i| (i & 8, t * 8 + (i & 7)), |t, i| t * 8 + i),
    ("s4 u4", [16, 64], |t, i| (i & 8, t * 8 + (i & 7) + i / 16 * 32), |t, i| t * 8 + (i & 7) + i / 8 * 32),
    ("b1", [8, 128], |t, i| (0, t * 32 + i), |t, i| t * 32 + i),
    ("b1", [16, 128], |t, i| (i / 32 * 8, t * 32 + (i & 31)), |t, i| t * 32 + i),
    ("b1", [16, 256], |t, i| ((i & 32) / 4, t * 32 + (i & 31) + i / 64 * 128), |t, i| t * 32 + (i & 31) + i / 32 * 128),
];

/// B's type, the sum's and a further modifier, for A's type.
fn variants(left: &str) -> Vec<[&str; 3]> {
    match left {
        "f16" => vec![[left, "f16", ""], [left, "f32", ""]],
        "bf16" | "tf32" => vec![[left, "f32", ""]],
        "f64" => vec![[left, left, ""]],
        "e4m3" => vec![["e5m2", "f32", ""]],
        "e5m2" => vec![[left, "f16", ""]],
        "s8" | "s4" => vec![[left, "s32", ".satfinite"]],
        "u8" => vec![["s8", "s32", ""]],
        "u4" => vec![["s4", "s32", ""]],
        _ => vec![[left, "s32", ".and.popc"], [left, "s32", ".xor.popc"]],
    }
}

#[test]
fn every_dense_mma_multiplies() {
    let mut cases = Vec::new();
    for (types, [m, k], left_place, right_place) in SHAPES {
        for (left, [right, sum, modifier]) in
            types.split(' ').flat_map(|left| variants(left).into_iter().map(move |rest| (left, rest)))
        {
            let (a, b) =
                (seeded(1, m * k, range(element(left)), 1.0), seeded(2, 8 * k, range(element(right)), 1.0));
            // Many of the integers' sums pass the largest.
            let base = if sum == "s32" { f64::from(i32::MAX - 40) } else { 0.0 };
            let c: Vec<f64> = seeded(3, m * 8, -40..40, 1.0).iter().map(|value| base + value).collect();
            let result = |place: usize| {
                let pairs = a[place / 8 * k..][..k].iter().zip(&b[place % 8 * k..]);
                let total = c[place]
                    + pairs
                        .map(|(x, y)| if modifier == ".xor.popc" { f64::from(x != y) } else { x * y })
                        .sum::<f64>();
                f64::from(if modifier == ".satfinite" { total as i32 } else { total as i64 as i32 })
            };
            let sums = |value: &dyn Fn(usize) -> f64| {
                buffer(
                    element(sum),
                    &by_lane(32, m / 4, |lane, i| value((lane / 4 + i / 2 * 8) * 8 + lane % 4 * 2 + (i & 1))),
                )
            };
            let lefts = by_lane(32, m * k / 32, |lane, i| {
                let (below, column) = left_place(lane % 4, i);
                a[(lane / 4 + below) * k + column]
            });
            let rights = by_lane(32, k / 4, |lane, i| b[lane / 4 * k + right_place(lane % 4, i)]);
            cases.push(Case {
                body: format!(
                    "mma.sync.aligned.m{m}n8k{k}.row.col.{sum}.{left}.{right}.{sum}{modifier} D, A, B, C;"
                ),
                inputs: vec![
                    packed(element(left), &lefts),
                    packed(element(right), &rights),
                    sums(&|place| c[place]),
                ],
                expected: sums(&result),
            });
        }
    }
    check(cases);
}

#[test]
fn quad_pairs_make_four_products() {
    let [a, b, c] = [(1, 32), (2, 32), (3, 64)].map(|(seed, count)| seeded(seed, 4 * count, -9..9, 1.0));
    let products: Vec<f64> = a.chunks(32).zip(b.chunks(32)).flat_map(|(a, b)| product(a, b, 4)).collect();
    // Each product has eight lines, of which lanes 16 to 31 have the last four.
    let first_line = |lane: usize| lane / 4 % 4 * 8 + lane / 16 * 4;
    let factor = |matrix: &[f64], is_along_k: bool| {
        let place = |lane: usize, i| if is_along_k { (lane % 4, i) } else { (i, lane % 4) };
        buffer(
            "f16",
            &by_lane(32, 4, |lane, i| matrix[(first_line(lane) + place(lane, i).0) * 4 + place(lane, i).1]),
        )
    };
    let sums = |r#type: &str, matrix: &[f64]| {
        let place = |lane: usize, i: usize| match r#type {
            "f16" => lane % 4 * 8 + i,
            _ => ((lane & 1) + (i & 2)) * 8 + (i & 4) + (lane & 2) + (i & 1),
        };
        buffer(r#type, &by_lane(32, 8, |lane, i| matrix[first_line(lane) * 8 + place(lane, i)]))
    };
    let forms = [
        ["row", "col", "f16", "f16"],
        ["row", "row", "f32", "f16"],
        ["col", "col", "f32", "f32"],
        ["col", "row", "f16", "f16"],
    ];
    let case = |[left, right, result, addend]: [&str; 4]| Case {
        body: format!("mma.sync.aligned.m8n8k4.{left}.{right}.{result}.f16.f16.{addend} D, A, B, C;"),
        inputs: vec![factor(&a, left == "row"), factor(&b, right == "col"), sums(addend, &c)],
        expected: sums(result, &added(&products, &c)),
    };
    check(forms.map(case).into());
}

#[test]
fn doubles_round_as_told_and_tf32_drops_its_low_bits() {
    let case = |form: &str, element, counts: [usize; 3], [a, b, c, d]: [f64; 4]| {
        let filled = |count: usize, value| buffer(element, &vec![value; 32 * count]);
        let inputs = vec![filled(counts[0], a), filled(counts[1], b), filled(counts[2], c)];
        Case { body: format!("mma.sync.aligned.{form} D, A, B, C;"), inputs, expected: filled(counts[2], d) }
    };
    let doubles = |rounding, d| {
        case(&format!("m8n8k4.row.col.f64.f64.f64.f64.{rounding}"), "f64", [1, 1, 2], [1e-20, 1.0, 1.0, d])
    };
    check(vec![
        doubles("rn", 1.0),
        doubles("rp", 1.0 + 4.0 * f64::EPSILON),
        case("m16n8k4.row.col.f32.tf32.tf32.f32", "f32", [2, 1, 4], [2049.75, 1.0, 0.25, 8192.25]),
    ]);
}

#[test]
fn tiles_move_between_rows_and_fragments() {
    // Lane `n` has row `n` in A, and at the place of row `31 - n` in shared memory.
    let row = ".shared .align 16 .b8 rows[512]; .reg .b32 %row; mov.u32 %row, rows;
               mad.lo.s32 %row, %lane, -16, %row; add.u32 %row, %row, 496;";
    let rows = |count: usize| {
        buffer("i16", &by_lane(32, 8, |lane, i| if lane < 8 * count { (lane * 8 + i) as f64 } else { 0.0 }))
    };
    let fragments = |count: usize, is_transposed: bool| {
        buffer(
            "i16",
            &by_lane(32, 2 * count, |lane, i| {
                let (row, column) = (lane / 4, lane % 4 * 2 + i % 2);
                (i / 2 * 64 + if is_transposed { column * 8 + row } else { row * 8 + column }) as f64
            }),
        )
    };
    let mut cases = vec![Case {
        body: "movmatrix.sync.aligned.m8n8.trans.b16 %d0, %a0;".into(),
        inputs: vec![fragments(1, false)],
        expected: fragments(1, true),
    }];
    for (count, trans) in [(1, ""), (2, ".trans"), (4, ""), (4, ".trans")] {
        let (form, fragments) =
            (format!("sync.aligned.m8n8.x{count}{trans}"), fragments(count, !trans.is_empty()));
        cases.push(Case {
            body: format!(
                "{row} st.shared.v4.b32 [%row], A; bar.sync 0; .reg .b64 %generic; cvt.u64.u32 %generic, %row;
                 cvta.shared.u64 %generic, %generic; ldmatrix.{form}.b16 D, [%generic];"
            ),
            inputs: vec![rows(4)],
            expected: fragments.clone(),
        });
        cases.push(Case {
            body: format!(
                "{row} st.shared.v4.b32 [%row], {{0, 0, 0, 0}}; bar.sync 0;
                 stmatrix.{form}.shared.b16 [%row], A; bar.sync 0; ld.shared.v4.b32 D, [%row];"
            ),
            inputs: vec![fragments],
            expected: rows(count),
        });
    }
    check(cases);
}

#[test]
fn misuse_is_refused_or_is_a_fault() {
    let run = |name, threads, body: &str| {
        let mut given = arguments("128xi32=0 64xi32=0 128xi32=0 128xi32=0");
        let body = format!(".shared .align 32 .b8 s[2048]; .reg .b32 %x; mov.u32 %x, s;\n{body}");
        load(name, &lane_kernel("k", &body, &given))?.launch(
            "k",
            &Launch::new([1; 3], [threads, 1, 1]),
            &mut given,
        )
    };
    let mma = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 D, A, B, C;";
    run("sm_80", 32, mma).unwrap();
    refused(run("sm_75", 32, mma), &["sm_80", "sm_75"]);
    refused(run("sm_80", 16, mma), &["mma.sync"]);
    refused(run("sm_80", 32, &mma.replace("row.col", "row.row")), &["`.row.col`"]);
    refused(run("sm_80", 32, &mma.replace("k16", "k32")), &["does not know", "m16n8k32"]);
    refused(run("sm_80", 32, "ldmatrix.sync.aligned.m8n8.x4.shared.b16 D, [s+8];"), &["16"]);

    let wmma = "wmma.load.c.sync.aligned.row.m16n16k16.shared.f16 D";
    run("sm_80", 32, &format!("{wmma}, [%x];")).unwrap();
    refused(run("sm_80", 32, &format!("{wmma}, [%x+8];")), &["multiple of 16"]);
    refused(run("sm_80", 32, &format!("{wmma}, [%x], 20;")), &["stride of a multiple of 16 bytes"]);
    refused(run("sm_80", 32, &format!("mad.lo.u32 %x, %lane, 32, %x; {wmma}, [%x];")), &["same address"]);
}
