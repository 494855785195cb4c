//! Kernels, functions and variables.

use super::*;
use gputarget::emitting::Variable;
use melior::ir::BlockLike;

fn launch(program: &Program, kernel: &str, threads: u32, given: &str) -> Vec<String> {
    let mut given = arguments(given);
    program.launch(kernel, &Launch::new([1; 3], [threads, 1, 1]), &mut given).unwrap();
    given.iter().map(ToString::to_string).collect()
}

#[test]
fn a_kernel_takes_a_parameter_list_of_any_length() {
    for (name, count) in [("h100", 1), ("mi300x", 5)] {
        let context = new_context();
        let module = module_of(&context, name, |gpu| {
            let t = gpu.types();
            let (b, parameters) =
                gpu.define_kernel("k", [vec![t.pointer], vec![t.i32; count]].concat(), LaunchBounds::none())?;
            b.store(
                parameters[1..].iter().try_fold(b.arith().i32(0), |sum, &next| b.arith().add(sum, next))?,
                parameters[0],
            )?;
            b.finish();
            Ok(())
        });
        let results = launch(
            &final_code(&module.unwrap(), name),
            "k",
            1,
            &format!("1xi32=0 {}", "i32=3 ".repeat(count)),
        );
        assert_eq!(results[0], format!("1xi32={}", 3 * count));
    }
}

#[test]
fn functions_give_none_one_or_several_results_and_may_hold_barriers() {
    let pairs = all_pairs(&[2, 9, 31]);
    let got = on_pairs(&pairs, |b, places| {
        let (gpu, t) = (b.emitter(), b.types());
        let total =
            gpu.define_function("total", [t.i32], |b, [x]| Ok([b.workgroup_reduce(Reduce::Add, x)?]))?;
        let split = gpu.define_function("split", [t.i32; 2], |b, [x, y]| {
            let (a, [all]) = (b.arith().unsigned(), total.call(b, &[x])?);
            Ok(vec![a.div(x, y)?, a.convert(y, t.f32)?, all])
        })?;
        let clear = gpu.define_function("clear", [t.pointer], |b, [place]| {
            b.store(b.arith().i32(-1), place).map(|()| [])
        })?;
        let mut results = split.call(b, &places.map(|place| b.load(t.i32, place).unwrap()))?;
        let [] = clear.call(b, &[places[0]])?;
        results.push(b.load(t.i32, places[0])?);
        let functions = b.block().parent_operation().unwrap().parent_operation().unwrap().to_string();
        assert_eq!(functions.matches("convergent").count(), 3, "{functions}");
        Ok(results)
    });
    assert_rows(&pairs, got, |x, y| vec![x / y, (y as f32).to_bits().into(), 3 * 42, u32::MAX.into()]);
}

#[test]
fn variables_start_with_their_values_and_keep_their_names_and_alignment() {
    for name in VENDORS {
        let context = new_context();
        let module = module_of(&context, name, |gpu| {
            let t = gpu.types();
            let (b, [out]) = gpu.define_kernel("k", [t.pointer], LaunchBounds::none())?;
            let (a, id) = (b.arith().signed(), b.thread_id(Dim::X)?);
            let own = |variable: &_, r#type| b.offset(b.variable(variable)?, r#type, id);
            let weight =
                b.load(t.f16, own(&Variable::constant("weights", t.f16, [0.5, -2.0, 8.0]), t.f16)?)?;
            let counts = Variable::global("counts", t.i8, [-10, 20, 30]);
            let (sum, tile) = (
                Variable::zeroed("sum", t.i32, 1000),
                Variable::shared("my tile", t.f32, 3).with_alignment(256),
            );
            let count =
                b.atomic(AtomicOp::Add, own(&counts, t.i8)?, a.constant(t.i8, 1)?, AtomicOptions::default())?;
            b.atomic(AtomicOp::Add, b.variable(&sum)?, a.convert(count, t.i32)?, AtomicOptions::default())?;
            b.store(a.convert(weight, t.f32)?, own(&tile, t.f32)?)?;
            b.barrier()?;
            let mirrored = b.load(t.f32, b.offset(b.variable(&tile)?, t.f32, a.sub(2, id)?)?)?;
            let total = a.add(
                b.load(t.i32, b.variable(&sum)?)?,
                a.convert(b.load(t.i8, own(&counts, t.i8)?)?, t.i32)?,
            )?;
            b.store(a.add(mirrored, a.convert(total, t.f32)?)?, b.offset(out, t.f32, id)?)?;
            b.finish();
            Ok(())
        })
        .unwrap();
        assert_eq!(launch(&final_code(&module, name), "k", 3, "3xf32=0"), ["3xf32=39,59,71.5"], "{name}");
        assert_has(
            text_of(&module, &target(name), Format::LlvmIr),
            &["@weights", "@counts", "@sum", "tile", "align 256"],
        );
        Compiler::new(&target(name)).unwrap().compile(&module, Format::Binary).unwrap();
    }
}

#[test]
fn a_name_is_one_variable_that_counts_once_against_the_limit() {
    let context = new_context();
    let module = module_of(&context, "h100", |gpu| {
        let t = gpu.types();
        let tile = Variable::shared("tile", t.i8, 40_000);
        for kernel in ["first", "second"] {
            let (b, []) = gpu.define_kernel(kernel, [], LaunchBounds::none())?;
            b.variable(&tile).and_then(|_| b.variable(&tile))?;
            refused(b.shared_memory(t.i8, 10_000), &["50000", "49152"]);
            b.variable(&Variable::constant("table", t.i32, [1, 2]))?;
            for other in [
                tile.clone().with_alignment(64),
                Variable::shared("tile", t.i16, 20_000),
                Variable::zeroed("tile", t.i8, 40_000),
                Variable::constant("table", t.i32, [1, 3]),
                Variable::global("table", t.i32, [1, 2]),
                Variable::zeroed("first", t.i8, 1),
            ] {
                assert!(matches!(b.variable(&other), Err(EmitError::Symbol { .. })), "{other:?}");
            }
            b.finish();
        }
        Ok(())
    });
    assert_eq!(module.unwrap().as_operation().to_string().matches("llvm.mlir.global").count(), 2);
}
