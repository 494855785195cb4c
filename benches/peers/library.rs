//! Calls within one process.

use crate::{
    Result,
    command::EIGHT_TARGETS,
    kernels::Example,
    measure::{Goal::*, *},
    upstream,
};
use gputarget::*;
use melior::{
    Context,
    ir::{
        Attribute, BlockLike, Identifier, Location, Module, Type, Value,
        attribute::{DenseI32ArrayAttribute, FlatSymbolRefAttribute, TypeAttribute},
        operation::OperationBuilder,
        r#type::IntegerType,
    },
    pass::PassManager,
};
use std::{
    hint::black_box,
    sync::atomic::{AtomicUsize, Ordering},
};

pub fn reused_compiler() -> Result {
    for name in TARGETS {
        let (context, target, mut times) = (new_context(), name.parse::<Target>()?, Vec::new());
        let (compiler, passes) = (Compiler::new(&target)?, PassManager::new(&context));
        melior::utility::register_all_passes();
        melior::utility::parse_pass_pipeline(
            passes.as_operation_pass_manager(),
            &upstream::pipeline(&target),
        )?;
        context.attach_diagnostic_handler(|_| true);
        for (example, source) in Example::twins() {
            let parse = || parse_module(&context, source, "example.mlir");
            let ours = || {
                parse().map(|module| seconds(|| Ok(compiler.compile(&module, upstream::format(&target))?)))?
            };
            let theirs = || parse().map(|mut module| seconds(|| Ok(passes.run(&mut module)?)))?;
            match theirs() {
                Ok(_) => times.push(in_turns(15, ours, theirs)?),
                Err(_) => println!("  left out: upstream cannot compile {example} for {name}"),
            }
        }
        report(&format!("reused Compiler / upstream's passes, {name}"), &times, "ms", AtMost(0.6));
    }
    Ok(())
}

pub fn eight_targets() -> Result {
    let on_threads = |count: usize, source: &str| {
        let next = AtomicUsize::new(0);
        let work = || -> std::result::Result<(), CompileError> {
            let context = new_context();
            let module = parse_module(&context, source, "example.mlir")?;
            while let Some(name) = EIGHT_TARGETS.get(next.fetch_add(1, Ordering::Relaxed)) {
                Compiler::new(&name.parse()?)?.compile(&module, Format::Assembly)?;
            }
            Ok(())
        };
        seconds(|| {
            std::thread::scope(|scope| {
                let threads: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
                threads
                    .into_iter()
                    .try_for_each(|thread| Ok(thread.join().map_err(|_| "a thread panicked")??))
            })
        })
    };
    let times: Vec<_> = Example::twins()
        .into_iter()
        .map(|(_, source)| in_turns(7, || on_threads(1, source), || on_threads(2, source)))
        .collect::<Result<_>>()?;
    report("8 targets on one thread / on two", &times, "ms", AtLeast(1.7));
    Ok(())
}

pub fn attributes() -> Result {
    const CALLS: usize = 2000;
    let (context, mut times) = (new_context(), Vec::new());
    for name in TARGETS.into_iter().chain(["h100", "AMD Instinct MI300X"]) {
        let make = || -> Result<TargetAttr> { Ok(TargetAttr::new(&context, &black_box(name).parse()?)?) };
        let text = make()?.to_string();
        let parse = || Attribute::parse(&context, black_box(&text)).ok_or("it does not parse");
        let ours = || seconds(|| (0..CALLS).try_for_each(|_| make().map(drop)));
        let theirs = || seconds(|| (0..CALLS).try_for_each(|_| Ok(parse().map(drop)?)));
        times.push(in_turns(11, ours, theirs)?.map(|time| time / CALLS as f64));
    }
    report("name to TargetAttr / Attribute::parse", &times, "us", AtMost(0.25));
    Ok(())
}

/// Each round is five operations: an id, an address, a load, a call of `exp` and a store.
const ROUNDS: usize = 20_000;

pub fn emission() -> Result {
    let (context, mut times) = (new_context(), Vec::new());
    for name in TARGETS {
        let target: Target = name.parse()?;
        let time = |emit: for<'c, 'a> fn(&'c Context, &Builder<'c, 'a>, Value<'c, 'a>) -> Result| {
            let module = Module::new(Location::unknown(&context));
            let gpu = Emitter::new(&module, &target)?;
            let (b, [data]) = gpu.kernel(
                "k",
                [gpu.pointer_type(AddressSpace::Global)],
                LaunchBounds::none(),
                Location::unknown(&context),
            )?;
            seconds(|| emit(&context, &b, data))
        };
        times.push(in_turns(11, || time(through_the_emitter), || time(through_melior))?);
    }
    report("100,000 operations / melior's OperationBuilder", &times, "ms", AtMost(1.2));
    Ok(())
}

fn through_the_emitter<'c, 'a>(context: &'c Context, b: &Builder<'c, 'a>, data: Value<'c, 'a>) -> Result {
    let f32 = Type::float32(context);
    for _ in 0..ROUNDS {
        let place = b.offset(data, f32, b.thread_id(Dim::X)?)?;
        b.store(b.math(Math::Exp, &[b.load(f32, place)?])?, place)?;
    }
    Ok(())
}

fn through_melior<'c, 'a>(context: &'c Context, b: &Builder<'c, 'a>, data: Value<'c, 'a>) -> Result {
    let (block, f32, i32) = (b.block(), Type::float32(context), IntegerType::new(context, 32).into());
    let id = if b.target().nvidia().is_some() { "nvvm.read.ptx.sreg.tid.x" } else { "rocdl.workitem.id.x" };
    let exp = Math::Exp.symbol(b.target(), ElementType::F32, Precision::Precise).ok_or("no symbol")?;
    let range = Attribute::parse(context, "#llvm.constant_range<i32, 0, 1024>").ok_or("no range")?;
    let (operation, key) =
        (|name| OperationBuilder::new(name, b.location()), |name| Identifier::new(context, name));
    let sizes = |sizes: &[i32]| DenseI32ArrayAttribute::new(context, sizes).into();
    let add = |builder: OperationBuilder<'c>, result: Type<'c>| -> Result<Value> {
        Ok(block.append_operation(builder.add_results(&[result]).build()?).result(0)?.into())
    };
    for _ in 0..ROUNDS {
        let thread = add(operation(id).add_attributes(&[(key("range"), range)]), i32)?;
        let indices = [
            (key("elem_type"), TypeAttribute::new(f32).into()),
            (key("rawConstantIndices"), sizes(&[i32::MIN])),
        ];
        let place = add(
            operation("llvm.getelementptr").add_operands(&[data, thread]).add_attributes(&indices),
            melior::ir::ValueLike::r#type(&data),
        )?;
        let x = add(operation("llvm.load").add_operands(&[place]), f32)?;
        let callee = [
            (key("callee"), FlatSymbolRefAttribute::new(context, &exp).into()),
            (key("operandSegmentSizes"), sizes(&[1, 0])),
            (key("op_bundle_sizes"), sizes(&[])),
        ];
        let y = add(operation("llvm.call").add_operands(&[x]).add_attributes(&callee), f32)?;
        block.append_operation(operation("llvm.store").add_operands(&[y, place]).build()?);
    }
    Ok(())
}
