//! Passes from closures.

use super::*;
use gputarget::passes::{Action, Matched, Rewriter};
use melior::{
    Context,
    ir::attribute::IntegerAttribute,
    pass::{Pass, PassManager},
};

fn toy_context() -> Context {
    let context = Context::new();
    context.set_allow_unregistered_dialects(true);
    context
}

fn after<'c>(context: &'c Context, source: &str, name: &str, pass: Pass) -> Result<Module<'c>, Diagnostics> {
    let (mut module, manager) = (parse_module(context, source, "in.toy").unwrap(), PassManager::new(context));
    manager.add_pass(passes::attach_target(context, &target(name)));
    manager.add_pass(pass);
    passes::run(&manager, &mut module).map(|()| module)
}

const LOOPS: &str = r#"
llvm.func @k(%out: !llvm.ptr<1>) attributes {toy.threads = 4} {
  %id = "toy.id"() : () -> !toy.number
  "toy.note"() ({ "toy.unknown"() : () -> () }) : () -> ()
  %sum = "toy.repeat"(%id) ({
  ^bb0(%so_far: !toy.number):
    %next = "toy.add"(%so_far, %id) : (!toy.number, !toy.number) -> !toy.number
    "toy.yield"(%next) : (!toy.number) -> ()
  }) {times = 3} : (!toy.number) -> !toy.number
  "toy.store"(%sum, %out) : (!toy.number, !llvm.ptr<1>) -> ()
  llvm.return
}"#;

fn lower_toy<'c: 'a, 'a>(b: &Builder<'c, 'a>, op: Matched<'c, 'a>) -> Emitted<Action<'c, 'a>> {
    if let Some(threads) = op.take_attribute("toy.threads") {
        b.emitter().mark_kernel(
            &op,
            LaunchBounds::max_threads(IntegerAttribute::try_from(threads)?.value() as u32),
        )?;
    }
    Ok(Action::Replace(match op.name() {
        "toy.id" => vec![b.thread_id(Dim::X)?],
        "toy.add" => vec![b.arith().add(op.operand(0)?, op.operand(1)?)?],
        "toy.repeat" => {
            let times = IntegerAttribute::try_from(op.attribute("times")?)?.value();
            let body = |b: &Builder<'c, 'a>, _, values: Vec<_>| {
                op.inline_region(0, b, &values)?
                    .into_iter()
                    .map(|next| op.retype(b, next, b.types().i32))
                    .collect()
            };
            b.for_range(0, times, 1, vec![op.operand(0)?], body)?
        }
        "toy.store" => {
            let [value, array] = op.unpack()?;
            b.store(value, b.offset(array, b.types().i32, b.thread_id(Dim::X)?)?)?;
            return Ok(Action::Erase);
        }
        "toy.note" => return Ok(Action::Erase),
        name if name.starts_with("toy.") => return Err(EmitError::custom("no rule")),
        _ => return Ok(Action::Keep),
    }))
}

#[test]
fn a_pass_lowers_its_own_types_and_regions_and_skips_what_it_erased() {
    for name in VENDORS {
        let context = toy_context();
        let pass = passes::from_fn(&context, "toy", |gpu| gpu.rewrite(|b, op| lower_toy(b, op)));
        let (module, mut given) = (after(&context, LOOPS, name, pass).unwrap(), arguments("4xi32=0"));
        assert!(!module.as_operation().to_string().contains("unrealized"));
        final_code(&module, name).launch("k", &Launch::new([1; 3], [4, 1, 1]), &mut given).unwrap();
        assert_eq!(given[0].to_string(), "4xi32=0,4,8,12");
    }
}

#[test]
fn an_error_becomes_a_diagnostic_at_the_operation() {
    let context = toy_context();
    let cases = [
        ("\"toy.add\"", "\"toy.mul\"", "in.toy:7:13: `toy.mul`: no rule"),
        (
            "{times = 3}",
            "",
            "in.toy:5:10: `toy.repeat`: the rewrite needs the attribute `times`, not an operation without one",
        ),
        ("= 4", "= 4000", "in.toy:2:1: `@k`: "),
    ];
    for (old, new, message) in cases {
        let pass = passes::from_fn(&context, "toy", |gpu| gpu.rewrite(|b, op| lower_toy(b, op)));
        let diagnostics = refused(after(&context, &LOOPS.replace(old, new), "h100", pass), &[]);
        assert!(
            diagnostics.as_slice().len() == 1 && diagnostics.to_string().starts_with(message),
            "{diagnostics}"
        );
    }
    refused(
        after(&context, LOOPS, "h100", passes::from_fn(&context, "bad", |_| panic!("planted"))),
        &["in.toy:", "the pass `bad` panicked: planted"],
    );
    let at_add = passes::from_fn(&context, "bad", |gpu| {
        gpu.rewrite(
            |_, op| if op.name() == "toy.add" { panic!("at {}", op.name()) } else { Ok(Action::Keep) },
        )
    });
    refused(after(&context, LOOPS, "h100", at_add), &["in.toy:7:13: the pass `bad` panicked: at toy.add"]);
    refused(
        after(&context, LOOPS, "apple", passes::from_fn(&context, "any", |_| Ok(()))),
        &["no LLVM back end"],
    );

    let (mut module, manager) =
        (parse_module(&context, LOOPS, "in.toy").unwrap(), PassManager::new(&context));
    manager.add_pass(passes::from_fn(&context, "any", |_| Ok(())));
    refused(passes::run(&manager, &mut module), &["no target"]);
}

#[test]
fn a_step_that_would_leave_a_freed_or_mistyped_value_is_refused() {
    const SOURCE: &str = r#"llvm.func @f() -> i32 {
      %x = "toy.op"() ({ ^bb0(%inner: i32): "toy.yield"(%inner) : (i32) -> () }) : () -> i32
      llvm.return %x : i32 }"#;
    fn inner<'c: 'a, 'a>(op: Matched<'c, 'a>) -> Emitted<Value<'c, 'a>> {
        use melior::ir::{BlockLike, RegionLike};
        Ok(op.region(0)?.first_block().unwrap().argument(0)?.into())
    }
    type Step = for<'c, 'a> fn(&Builder<'c, 'a>, Matched<'c, 'a>) -> Emitted<Action<'c, 'a>>;
    let cases: [(Step, _, _); 14] = [
        (
            |b, op| Ok(Action::Replace(vec![b.arith().neg(op.result(0)?.into())?])),
            OperandKind::InUse,
            "own result",
        ),
        (
            |b, op| op.inline_region(0, b, &[inner(op)?]).map(Action::Replace),
            OperandKind::Place,
            "operation's own",
        ),
        (
            |b, op| {
                op.inline_region(0, b, &op.inline_region(0, b, &[b.arith().i32(1)])?).map(Action::Replace)
            },
            OperandKind::Place,
            "one that has moved",
        ),
        (
            |b, op| op.inline_region(0, b, &[b.arith().i32(1)]).map(|_| Action::Keep),
            OperandKind::Place,
            "not `Keep`",
        ),
        (
            |b, op| {
                let loose = melior::ir::Block::new(&[]);
                op.inline_region(0, &b.append_to(&loose)?, &[b.arith().i32(1)]).map(|_| Action::Erase)
            },
            OperandKind::Place,
            "a place in the emitter's module",
        ),
        (
            |b, op| op.retype(b, b.clock(), b.types().i32).map(|_| Action::Keep),
            OperandKind::Mismatch,
            "`retype`",
        ),
        (|_, _| Ok(Action::Erase), OperandKind::InUse, "`llvm.return` uses"),
        (|_, op| Ok(Action::Replace(vec![op.result(0)?.into()])), OperandKind::InUse, "operation's own"),
        (|_, op| Ok(Action::Replace(vec![inner(op)?])), OperandKind::InUse, "operation's own"),
        (
            |b, op| Ok(Action::Replace(vec![b.arith().neg(inner(op)?)?])),
            OperandKind::InUse,
            "`llvm.sub` uses",
        ),
        (|b, _| Ok(Action::Replace(vec![b.clock()])), OperandKind::Mismatch, "needs (i32), not (i64)"),
        (|_, _| Ok(Action::Replace(vec![])), OperandKind::Count, "needs (i32), not ()"),
        (|b, op| op.inline_region(0, b, &[]).map(Action::Replace), OperandKind::Count, "`inline_region`"),
        (
            |_, op| op.operand(0).map(|_| Action::Keep),
            OperandKind::Count,
            "operand 0, not an operation with 0",
        ),
    ];
    let context = toy_context();
    for (step, expected, message) in cases {
        let mut module = parse_module(&context, SOURCE, "in.toy").unwrap();
        let mut gpu = Rewriter::new(&mut module, &target("h100")).unwrap();
        let result = gpu.rewrite(|b, op| if op.name() == "toy.op" { step(b, op) } else { Ok(Action::Keep) });
        let LowerError::Operation { cause, .. } = refused(result, &["in.toy:2:12: `toy.op`", message]) else {
            panic!()
        };
        assert!(
            matches!(*cause, EmitError::Operand { kind, position: None, .. } if kind == expected),
            "{cause:?}"
        );
    }
}

#[test]
fn an_erased_declaration_is_made_again_when_it_is_needed() {
    let context = toy_context();
    let mut module = parse_module(&context, "llvm.func @f() { llvm.return }", "in.toy").unwrap();
    let mut gpu = Rewriter::new(&mut module, &target("h100")).unwrap();
    for _ in 0..2 {
        gpu.rewrite(|_, op| match op.name() {
            "llvm.call" => Ok(Action::Erase),
            "llvm.func"
                if op
                    .first_region()
                    .is_some_and(|body| melior::ir::RegionLike::first_block(&body).is_none()) =>
            {
                Ok(Action::Erase)
            }
            _ => Ok(Action::Keep),
        })
        .unwrap();
        gpu.rewrite(|b, op| {
            if op.name() == "llvm.return" {
                b.call("g", &[], None, &[])?;
            }
            Ok(Action::Keep)
        })
        .unwrap();
    }
    assert!(module.as_operation().verify());
    assert_eq!(module.as_operation().to_string().matches("@g(").count(), 2);
}

#[test]
fn an_erased_kernels_shared_memory_is_free_for_the_next_of_its_name() {
    let context = toy_context();
    let mut module = Module::new(Location::unknown(&context));
    let mut gpu = Rewriter::new(&mut module, &target("h100")).unwrap();
    for _ in 0..2 {
        let (b, []) = gpu.define_kernel("k", [], LaunchBounds::none()).unwrap();
        b.shared_memory(b.types().i32, 10_000).unwrap();
        refused(b.shared_memory(b.types().i32, 10_000), &["80000"]);
        gpu.rewrite(|_, op| Ok(if op.name() == "llvm.func" { Action::Erase } else { Action::Keep })).unwrap();
    }
}

#[test]
fn each_device_module_is_rewritten_for_its_own_target_and_the_host_is_left_alone() {
    let context = toy_context();
    let amd = TargetAttr::new(&context, &target("mi300x")).unwrap();
    let function = r#"llvm.func @f() { %id = "toy.id"() : () -> i32  llvm.return }"#;
    let source = format!(
        "{function} gpu.module @a {{ {function} }} gpu.module @b attributes {{gputarget.target = {amd}}} {{ {function} }}"
    );
    let pass = passes::from_fn(&context, "toy", |gpu| gpu.rewrite(|b, op| lower_toy(b, op)));
    let text = after(&context, &source, "h100", pass).unwrap().as_operation().to_string();
    assert_eq!(["toy.id", "sreg.tid.x", "workitem.id.x"].map(|part| text.matches(part).count()), [1; 3]);
}
