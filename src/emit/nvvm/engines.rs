//! mbarriers, tensor copies, `wgmma` and `tcgen05`. A whole product is one block of PTX, which keeps LLVM from moving
//! anything into it that would make ptxas serialise it.

use super::assembly::{Assembly, vector};
use crate::{
    emit::{
        Builder, OperandKind, Result,
        engines::{Addend, Described, Engines, Left, Product, TensorBox},
        kernel::add_parameter_attributes,
    },
    ir::{Cx, Op, OpExt, arguments_of, integer_value},
    target::{ElementType, join},
};
use melior::ir::{Value, ValueLike, attribute::TypeAttribute};

const MAP_BYTES: u32 = 128;
const MAP_ALIGNMENT: i64 = 64;
const DEPTH_BITS: u32 = 256;

/// Those of Hopper and of all that came after it.
pub struct PtxEngines;

#[derive(Clone, Copy)]
enum Generation {
    Hopper,
    Blackwell,
}

/// A factor's descriptor, whose low half is an operand.
struct Descriptor {
    name: &'static str,
    low: String,
    high: u32,
}

impl Descriptor {
    fn new<'c: 'a, 'a>(
        b: &Builder<'c, 'a>,
        assembly: &mut Assembly<'_, 'c, 'a>,
        name: &'static str,
        factor: &Described<'c, 'a>,
        generation: Generation,
    ) -> Self {
        let mode = 8 - factor.span.ilog2();
        let high = factor.stride >> 4
            | mode << 30
            | if matches!(generation, Generation::Blackwell) { 1 << 14 } else { 0 };
        let start = b.and(b.shr(factor.address, b.i32(4)), b.i32(0x3fff));
        let low = assembly.input(b.or(start, b.i32(factor.transposed.map_or(1, |bytes| bytes >> 4) << 16)));
        assembly.line(format!(".reg .b32 {name}_low")).line(format!(".reg .b64 {name}"));
        Self { name, low, high }
    }

    /// Sets its register to so many bytes further on, and names that.
    fn at(&self, assembly: &mut Assembly, bytes: u32) -> String {
        let Self { name, low, high } = self;
        assembly
            .line(format!("add.u32 {name}_low, {low}, {}", bytes >> 4))
            .line(format!("mov.b64 {name}, {{{name}_low, {high}}}"));
        (*name).into()
    }
}

fn type_name(element: ElementType) -> String {
    match element {
        ElementType::F8E4M3Fn => "e4m3".into(),
        ElementType::F8E5M2 => "e5m2".into(),
        integer if integer.is_integer() => format!("s{}", integer.bits()),
        float => float.to_string(),
    }
}

/// The kind of a `tcgen05.mma`, and its instruction descriptor.
fn form(product: &Product, left: &Described) -> (&'static str, u32) {
    use ElementType::*;
    let [a, b, c] = product.mma.types();
    let code = |element| match element {
        Bf16 | F8E5M2 | I8 => 1,
        Tf32 => 2,
        _ => 0,
    };
    let kind = match a {
        F16 | Bf16 => "f16",
        Tf32 => "tf32",
        I8 => "i8",
        _ => "f8f6f4",
    };
    let sums = [F16, F32, I32].iter().position(|&it| it == c).expect("the table has no other sums") as u32;
    let transposed =
        u32::from(left.transposed.is_some()) << 15 | u32::from(product.right.transposed.is_some()) << 16;
    (
        kind,
        sums << 4
            | code(a) << 7
            | code(b) << 10
            | transposed
            | (product.n / 8) << 17
            | (product.m / 16) << 24,
    )
}

/// `[map, {x, y}]`
fn tensor<'c: 'a, 'a>(assembly: &mut Assembly<'_, 'c, 'a>, it: &TensorBox<'c, 'a>) -> String {
    let corner = join(it.corner.iter().map(|&index| assembly.input(index)), ", ");
    format!("[{}, {{{corner}}}]", assembly.input(it.map))
}

fn call<'c, 'a>(b: &Builder<'c, 'a>, name: &str) -> Op<'c, 'a> {
    b.stay_convergent();
    b.call_intrinsic(&format!("llvm.nvvm.{name}"), &[], None)
}

impl Engines for PtxEngines {
    fn start_barriers<'c, 'a>(&self, b: &Builder<'c, 'a>, barriers: &[Value<'c, 'a>], arrivals: u32) {
        let mut assembly = Assembly::electing(b);
        for &barrier in barriers {
            let barrier = assembly.shared(barrier);
            assembly.line(format!("@one mbarrier.init.shared::cta.b64 [{barrier}], {arrivals}"));
        }
        assembly.emit();
        self.publish_all(b);
    }

    fn end_barriers<'c, 'a>(&self, b: &Builder<'c, 'a>, barriers: &[Value<'c, 'a>]) {
        let mut assembly = Assembly::electing(b);
        for &barrier in barriers {
            let barrier = assembly.shared(barrier);
            assembly.line(format!("@one mbarrier.inval.shared::cta.b64 [{barrier}]"));
        }
        assembly.emit();
    }

    fn arrive<'c, 'a>(&self, b: &Builder<'c, 'a>, barrier: Value<'c, 'a>) {
        let mut assembly = Assembly::electing(b);
        let barrier = assembly.shared(barrier);
        assembly.line(format!("@one mbarrier.arrive.shared::cta.b64 _, [{barrier}]")).emit();
    }

    fn wait<'c, 'a>(&self, b: &Builder<'c, 'a>, barrier: Value<'c, 'a>, parity: Value<'c, 'a>) {
        let mut assembly = Assembly::new(b, Vec::new());
        let (barrier, parity) = (assembly.shared(barrier), assembly.input(parity));
        assembly
            .line(".reg .pred is_over")
            .line(format!("again: mbarrier.try_wait.parity.shared::cta.b64 is_over, [{barrier}], {parity}"));
        assembly.line("@!is_over bra again").emit();
    }

    fn publish(&self, b: &Builder) {
        b.inline_assembly("fence.proxy.async.shared::cta;", "~{memory}", &[], None);
    }

    fn publish_all(&self, b: &Builder) {
        b.inline_assembly("fence.proxy.async;", "~{memory}", &[], None);
    }

    fn pass_map(&self, kernel: Op, index: usize) {
        let cx = Cx::of(kernel);
        let attributes = [
            ("llvm.byval", TypeAttribute::new(cx.array(MAP_BYTES, cx.int(8))).into()),
            ("llvm.align", cx.i64_attribute(MAP_ALIGNMENT)),
            ("nvvm.grid_constant", cx.unit()),
        ];
        add_parameter_attributes(kernel, index, &attributes);
        // What is passed by value is in no global memory.
        let parameters = kernel.entry_block().map(arguments_of).unwrap_or_default();
        parameters[index].set_type(cx.pointer(0));
        let types: Vec<_> = parameters.iter().map(ValueLike::r#type).collect();
        kernel.set("function_type", cx.type_attribute(cx.function(cx.void(), &types)));
    }

    fn load_boxes<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        boxes: &[TensorBox<'c, 'a>],
        barrier: Value<'c, 'a>,
        bytes: u32,
    ) {
        let mut assembly = Assembly::electing(b);
        let barrier = assembly.shared(barrier);
        assembly.line(format!("@one mbarrier.arrive.expect_tx.shared::cta.b64 _, [{barrier}], {bytes}"));
        // On sm_120, ptxas makes a call of the form that may reach other workgroups.
        let is_own = b.target().nvidia().is_some_and(|sm| sm.capability >= (10, 0));
        let space = if is_own { "shared::cta" } else { "shared::cluster" };
        for it in boxes {
            let (rank, to, from) = (it.corner.len(), assembly.shared(it.shared), tensor(&mut assembly, it));
            assembly.line(format!("@one cp.async.bulk.tensor.{rank}d.{space}.global.mbarrier::complete_tx::bytes [{to}], {from}, [{barrier}]"));
        }
        assembly.emit();
    }

    fn store_boxes<'c, 'a>(&self, b: &Builder<'c, 'a>, boxes: &[TensorBox<'c, 'a>]) {
        self.publish_all(b);
        let mut assembly = Assembly::electing(b);
        for it in boxes {
            let (rank, from, to) = (it.corner.len(), assembly.shared(it.shared), tensor(&mut assembly, it));
            assembly.line(format!(
                "@one cp.async.bulk.tensor.{rank}d.global.shared::cta.bulk_group {to}, [{from}]"
            ));
        }
        assembly.line("cp.async.bulk.commit_group").line("cp.async.bulk.wait_group 0").emit();
    }

    fn start_with_registers(&self, kernel: Op, count: u32) -> Result<()> {
        match kernel
            .get("nvvm.maxnreg")
            .and_then(integer_value)
            .filter(|&earlier| earlier != i64::from(count))
        {
            Some(earlier) => Err(OperandKind::Range.error(
                "roles",
                format!("budgets that start with {earlier} registers, as the kernel does"),
                count,
            )),
            None => {
                kernel.set("nvvm.maxnreg", Cx::of(kernel).i32_attribute(count));
                Ok(())
            }
        }
    }

    fn change_registers(&self, b: &Builder, from: u32, to: u32) {
        if from != to {
            let name =
                format!("llvm.nvvm.setmaxnreg.{}.sync.aligned.u32", if to > from { "inc" } else { "dec" });
            b.call_intrinsic(&name, &[b.i32(to)], None);
        }
    }

    fn multiply_in_registers<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        product: &Product<'c, 'a>,
        sums: &[Value<'c, 'a>],
        (addend, pending): (Addend, u32),
    ) -> Vec<Value<'c, 'a>> {
        let mut assembly = match addend {
            Addend::Sums => Assembly::updating(b, sums),
            Addend::Zero => Assembly::new(b, sums.iter().map(ValueLike::r#type).collect()),
        };
        let (&Product { m, n, ref left, ref right, .. }, [a, b_type, c]) = (product, product.mma.types());
        let name = format!(
            "wgmma.mma_async.sync.aligned.m{m}n{n}k{}.{}",
            DEPTH_BITS / a.bits(),
            join([c, a, b_type].map(type_name), ".")
        );
        let of_right = Descriptor::new(b, &mut assembly, "right", right, Generation::Hopper);
        let (of_left, words): (_, Vec<_>) = match left {
            Left::Shared(left) => (
                Some((left, Descriptor::new(b, &mut assembly, "left", left, Generation::Hopper))),
                Vec::new(),
            ),
            Left::Registers(words) => (None, words.iter().map(|&word| assembly.input(word)).collect()),
        };
        let transposed = of_left
            .iter()
            .map(|it| it.0)
            .chain([right])
            .map(|it| format!(", {}", u8::from(it.transposed.is_some())));
        let flags = match a.bits() {
            _ if a.is_integer() => String::new(),
            16 => format!(", 1, 1{}", transposed.collect::<String>()),
            _ => ", 1, 1".into(),
        };
        let (each, depth) = ((n * c.bits() / 64) as usize, right.steps.len());
        assembly.line("wgmma.fence.sync.aligned");
        for (step, block) in
            (0..depth).flat_map(|step| (0..sums.len() / each).map(move |block| (step, block)))
        {
            let left = match &of_left {
                Some((left, descriptor)) => {
                    descriptor.at(&mut assembly, left.blocks[block] + left.steps[step])
                }
                None => format!("{{{}}}", words[4 * (block * depth + step)..][..4].join(", ")),
            };
            let (right, adds) =
                (of_right.at(&mut assembly, right.steps[step]), u8::from(addend == Addend::Sums || step > 0));
            assembly.line(format!(
                "{name} {}, {left}, {right}, {adds}{flags}",
                vector(block * each..(block + 1) * each)
            ));
        }
        assembly
            .line("wgmma.commit_group.sync.aligned")
            .line(format!("wgmma.wait_group.sync.aligned {pending}"))
            .results()
    }

    fn wait_in_registers<'c, 'a>(&self, b: &Builder<'c, 'a>, sums: &[Value<'c, 'a>]) -> Vec<Value<'c, 'a>> {
        Assembly::updating(b, sums).line("wgmma.wait_group.sync.aligned 0").results()
    }

    fn allocate_columns<'c, 'a>(&self, b: &Builder<'c, 'a>, slot: Value<'c, 'a>, count: u32) {
        let mut assembly = Assembly::new(b, Vec::new());
        let slot = assembly.shared(slot);
        assembly
            .line(format!("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [{slot}], {count}"))
            .emit();
    }

    fn allocate_no_more<'c, 'a>(&self, b: &Builder<'c, 'a>) -> Op<'c, 'a> {
        call(b, "tcgen05.relinq.alloc.permit.cg1")
    }

    fn free_columns<'c, 'a>(&self, b: &Builder<'c, 'a>, address: Value<'c, 'a>, count: u32) {
        let mut assembly = Assembly::new(b, Vec::new());
        let address = assembly.input(address);
        assembly.line(format!("tcgen05.dealloc.cta_group::1.sync.aligned.b32 {address}, {count}")).emit();
    }

    fn clear_columns<'c, 'a>(&self, b: &Builder<'c, 'a>, address: Value<'c, 'a>, count: u32) {
        let (mut assembly, each) = (Assembly::new(b, Vec::new()), count.min(16));
        let (address, zero) = (assembly.input(address), assembly.input(b.i32(0)));
        let zeros = vec![zero; each as usize].join(", ");
        for first in (0..count).step_by(each as usize) {
            assembly.line(format!(
                "tcgen05.st.sync.aligned.32x32b.x{each}.b32 [{address} + {first}], {{{zeros}}}"
            ));
        }
        assembly.emit();
        call(b, "tcgen05.wait.st");
    }

    fn load_columns<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        address: Value<'c, 'a>,
        count: u32,
    ) -> Vec<Value<'c, 'a>> {
        let words = count as usize / 2;
        let mut assembly = Assembly::new(b, vec![b.cx().i32(); words]);
        let address = assembly.input(address);
        assembly.line(format!(
            "tcgen05.ld.sync.aligned.16x256b.x{}.b32 {}, [{address}]",
            count / 8,
            vector(0..words)
        ));
        assembly.line("tcgen05.wait::ld.sync.aligned").results()
    }

    fn multiply_in_columns<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        product: &Product<'c, 'a>,
        address: Value<'c, 'a>,
    ) {
        let (Left::Shared(left), right) = (&product.left, &product.right) else {
            unreachable!("sums in tensor memory take tiles")
        };
        let (mut assembly, (kind, form)) = (Assembly::electing(b), form(product, left));
        let [of_left, of_right] = [("left", left), ("right", right)]
            .map(|(name, it)| Descriptor::new(b, &mut assembly, name, it, Generation::Blackwell));
        let address = assembly.input(address);
        assembly.line("tcgen05.fence::after_thread_sync");
        for (column, block) in (0..).step_by(product.n as usize).zip(&left.blocks) {
            for (in_left, &in_right) in left.steps.iter().zip(&right.steps) {
                let (left, right) =
                    (of_left.at(&mut assembly, block + in_left), of_right.at(&mut assembly, in_right));
                assembly.line(format!("@one tcgen05.mma.cta_group::1.kind::{kind} [{address} + {column}], {left}, {right}, {form}, 1"));
            }
        }
        assembly.emit();
    }

    fn commit_columns<'c, 'a>(&self, b: &Builder<'c, 'a>, barrier: Value<'c, 'a>) {
        let mut assembly = Assembly::electing(b);
        let barrier = assembly.shared(barrier);
        assembly
            .line(format!(
                "@one tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [{barrier}]"
            ))
            .emit();
    }

    fn meet_for_columns(&self, b: &Builder) -> Result<()> {
        call(b, "tcgen05.fence.before.thread.sync");
        b.barrier()?;
        call(b, "tcgen05.fence.after.thread.sync");
        Ok(())
    }
}
