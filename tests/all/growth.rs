//! Kernels so long that the compiler cuts them up still compute the same. The benchmarks have their times.

use crate::{long_kernels::Long, support::*};
use gputarget::*;

#[test]
fn a_long_kernel_computes_the_same_as_it_ships() {
    let lengths = [
        (Long::Math, 3),
        (Long::Accesses, 1100),
        (Long::Vector, 258),
        (Long::Branches, 70),
        (Long::Calls, 40),
        (Long::Reductions, 60),
    ];
    let cases: Vec<_> =
        lengths.into_iter().flat_map(|it| ["h100", "mi300x"].map(|name| (it, name))).collect();
    in_parallel(&cases, |_, &((kind, length), name)| {
        let (source, threads) = (kind.source(length), if kind == Long::Vector { 1 } else { 4 });
        let [plain, shipped] = [load, load_final].map(|load| {
            let mut given =
                [Argument::buffer(&(0..36_000).map(|it| (it % 5 + 1) as f32 / 8.0).collect::<Vec<_>>())];
            load(&source, name)
                .unwrap()
                .launch("k", &Launch::new([1; 3], [threads, 1, 1]), &mut given)
                .unwrap();
            given[0].to_vec::<f32>().unwrap()
        });
        assert!(plain.iter().zip(&shipped).all(|(a, b)| (a - b).abs() <= 1e-6), "{kind:?} on {name}");
        assert!(plain[0] != 0.125 || kind == Long::Branches, "{kind:?} changed nothing");
        compile(&source, name, Format::Binary).unwrap();
    });
}

#[test]
fn many_branches_mean_what_the_source_says() {
    let expected =
        |first: f32| (0..70).fold(first, |x, i| if x > i as f32 + 0.5 { first } else { x + i as f32 + 0.5 });
    let results = simulate(&Long::Branches.source(70), "h100", 2, "2xf32=0.25,3").unwrap();
    assert_eq!(results, [Argument::buffer(&[expected(0.25), expected(3.0)]).to_string()]);
}

#[test]
fn only_what_is_very_long_is_cut_up() {
    let ir = |kind: Long, length| {
        compile(&kind.source(length), "h100", Format::LlvmIr).unwrap().text().unwrap().to_owned()
    };
    assert!(ir(Long::Accesses, 1100).contains(" asm ") && !ir(Long::Accesses, 900).contains(" asm "));
    assert!(
        ir(Long::Vector, 260).contains("load <4 x float>")
            && ir(Long::Vector, 256).contains("load <256 x float>")
    );
}
