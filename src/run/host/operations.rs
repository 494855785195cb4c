//! The host's operations of the `gpu` dialect, in the forms that upstream's conversion takes, or as our own calls.
//! Upstream wants one token for each, and copies and fills only plain layouts of a few types.

use super::mgpu::{COPY, FILL, WAIT};
use crate::{
    ir::{
        Cx, Op, OpExt, TypeExt, assemble, create,
        host::unranked,
        llvm_dialect::{BUNDLE_SIZES, OPERAND_GROUPS},
        replace_uses,
        uses::set_inputs,
    },
    lower::kernel::number_of,
    target::ElementType,
};
use melior::ir::{Attribute, BlockLike, Region, Type, TypeLike, Value, ValueLike, operation::OperationLike};

/// Builds operations in front of one.
#[derive(Clone, Copy)]
pub struct Before<'c, 'a>(pub Op<'c, 'a>);

impl<'c: 'a, 'a> Before<'c, 'a> {
    fn cx(self) -> Cx<'c> {
        Cx::of(self.0)
    }

    pub fn op(
        self,
        name: &str,
        inputs: &[Value<'c, 'a>],
        results: &[Type<'c>],
        attributes: &[(&str, Attribute<'c>)],
    ) -> Op<'c, 'a> {
        let attributes = attributes.iter().map(|&(name, value)| (self.cx().identifier(name), value));
        let made = assemble(self.0.location(), name, inputs, results, attributes, Vec::new());
        self.0.block().expect("it is inside a module").insert_operation_before(self.0, made)
    }

    fn value(self, name: &str, inputs: &[Value<'c, 'a>], result: Type<'c>) -> Value<'c, 'a> {
        self.op(name, inputs, &[result], &[]).output(0)
    }

    pub fn constant(self, number: u64) -> Value<'c, 'a> {
        let value = self.cx().i64_attribute(number.cast_signed());
        self.op("llvm.mlir.constant", &[], &[self.cx().i64()], &[("value", value)]).output(0)
    }

    pub fn call(self, name: &str, arguments: &[Value<'c, 'a>]) {
        let cx = self.cx();
        let groups = cx.i32s(&[arguments.len() as i32, 0]);
        self.op(
            "llvm.call",
            arguments,
            &[],
            &[("callee", cx.symbol(name)), (OPERAND_GROUPS, groups), (BUNDLE_SIZES, cx.i32s(&[]))],
        );
    }

    fn token(self) -> Value<'c, 'a> {
        self.value("gpu.wait", &[], self.cx().async_token())
    }

    /// The rank of a memref, and the address of its descriptor.
    fn descriptor(self, memref: Value<'c, 'a>) -> [Value<'c, 'a>; 2] {
        let (cx, fields) = (self.cx(), [self.cx().i64(), self.cx().pointer(0)]);
        let unranked = self.value("memref.cast", &[memref], unranked(memref.r#type()));
        let pair = self.value("builtin.unrealized_conversion_cast", &[unranked], cx.structure(&fields));
        [0, 1].map(|index| {
            self.op("llvm.extractvalue", &[pair], &[fields[index]], &[("position", cx.i64s(&[index as i64]))])
                .output(0)
        })
    }

    fn bits(self, number: Value<'c, 'a>, element: ElementType) -> Value<'c, 'a> {
        let (word, own) = (self.cx().i64(), self.cx().int(element.bits()));
        let integer = match number.r#type() {
            it if it.is_index() => self.value("arith.index_cast", &[number], word),
            it if it.is_integer() => self.value("builtin.unrealized_conversion_cast", &[number], own),
            _ => self.value("arith.bitcast", &[number], own),
        };
        if own == word { integer } else { self.value("arith.extui", &[integer], word) }
    }

    /// What `build` puts on the stack would otherwise pile up in a loop.
    fn keeping_stack(self, build: impl FnOnce()) {
        let top = self.value("llvm.intr.stacksave", &[], self.cx().pointer(0));
        build();
        self.op("llvm.intr.stackrestore", &[top], &[], &[]);
    }

    pub fn declare(self, name: &str, parameters: &[Type<'c>]) {
        let cx = self.cx();
        let attributes = [
            ("sym_name", cx.string(name)),
            ("function_type", cx.type_attribute(cx.function(cx.void(), parameters))),
        ];
        let function =
            create(cx, self.0.location(), "llvm.func", &[], None, &attributes, vec![Region::new()]);
        self.0.block().expect("it is inside a module").insert_operation_before(self.0, function);
    }
}

pub fn simplify(module: Op) {
    let (cx, Some(first)) = (Cx::of(module), module.children().next()) else { return };
    let (word, pointer) = (cx.i64(), cx.pointer(0));
    Before(first).declare(COPY, &[word, pointer, pointer, word]);
    Before(first).declare(FILL, &[word, pointer, word, word]);
    Before(first).declare(WAIT, &[]);
    module.descendants().for_each(simplify_one);
}

/// The device does its work in order, so no operation needs its dependencies.
fn simplify_one(op: Op) {
    let (b, token) = (Before(op), Cx::of(op).async_token());
    let mut inputs = op.inputs();
    inputs.retain(|input| input.r#type() != token);
    let (tokens, results): (Vec<_>, Vec<_>) =
        op.outputs().into_iter().partition(|result| result.r#type() == token);
    let groups = |dependencies: i32| {
        let others = op.sizes(OPERAND_GROUPS).into_iter().flatten().skip(1).map(u32::cast_signed);
        (OPERAND_GROUPS, b.cx().i32s(&[dependencies].into_iter().chain(others).collect::<Vec<_>>()))
    };
    let after_token = || [vec![b.token()], inputs.clone()].concat();
    let number = || inputs.first()?.r#type().as_shaped().and_then(|(_, element)| number_of(element));
    let bytes = |element: ElementType| b.constant(element.bits().div_ceil(8).into());
    match (op.kind(), number()) {
        ("gpu.launch_func", _) => {
            let (name, sizes) = groups(0);
            set_inputs(op, &inputs);
            op.set(name, sizes);
            let top = b.value("llvm.intr.stacksave", &[], b.cx().pointer(0));
            Before(op.next_in_block().expect("a block ends in a terminator")).op(
                "llvm.intr.stackrestore",
                &[top],
                &[],
                &[],
            );
            return;
        }
        ("gpu.wait", _) if !tokens.is_empty() => return set_inputs(op, &[]),
        ("gpu.wait", _) => {}
        ("gpu.alloc", _) => {
            let new = match op.get("hostShared") {
                Some(flag) => {
                    b.op("gpu.alloc", &inputs, &[results[0].r#type()], &[groups(0), ("hostShared", flag)])
                }
                None => b.op("gpu.alloc", &after_token(), &[results[0].r#type(), token], &[groups(1)]),
            };
            replace_uses(results[0], new.output(0));
        }
        ("gpu.memcpy", Some(element)) => b.keeping_stack(|| {
            let ([rank, to], [_, from]) = (b.descriptor(inputs[0]), b.descriptor(inputs[1]));
            b.call(COPY, &[rank, to, from, bytes(element)]);
        }),
        ("gpu.memset", Some(element)) => b.keeping_stack(|| {
            let [rank, to] = b.descriptor(inputs[0]);
            b.call(FILL, &[rank, to, b.bits(inputs[1], element), bytes(element)]);
        }),
        (kind @ ("gpu.dealloc" | "gpu.memcpy" | "gpu.memset"), _) => {
            _ = b.op(kind, &after_token(), &[token], &[])
        }
        _ => return,
    }
    match tokens[..] {
        [own] => replace_uses(own, b.token()),
        _ => b.call(WAIT, &[]),
    }
    op.erase();
}
