//! AMD, through the ROCDL dialect, ocml and ockl.

mod buffers;
mod hints;
mod lanes;
mod lowering;
mod matrix;
mod memory;
mod narrow;

use super::{
    Access, AddressSpace, AtomicOp, AtomicOptions, Builder, DeviceOp, Fragment, FunctionAttribute, Math,
    Ordering, Precision, Reduce, Result, Scan, Scope, Shuffle, Signedness,
    backend::{Backend, DirectCopy, Hint, Names, Needs, Register},
    bounded::Address,
    debug::Site,
    matrix::{Direction, Transfer},
    narrow::Narrow,
};
use crate::{
    ir::{Cx, Dialect, Op, OpExt, integer_value, llvm_dialect::KernelConvention},
    target::{AmdSetting, Dim, ElementType, Feature, LaunchBounds, Target, Vendor},
};
use melior::ir::Value;

pub(crate) struct Rocdl;

impl Backend for Rocdl {
    fn names(&self) -> &'static Names {
        &Names {
            vendor: Vendor::Amd,
            triple: "amdgcn-amd-amdhsa",
            data_layout: "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-\
                          p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-\
                          v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9",
            dialect: Dialect::Rocdl,
            prefixes: ["rocdl.", "amdgpu.", "llvm.amdgcn."],
            kernel_attribute: "rocdl.kernel",
            kernel_convention: KernelConvention::Amdgpu,
            bound_keys: &["amdgpu-flat-work-group-size"],
            passes_structs_by_reference: true,
            takes_member_masks: false,
            stack_space: AddressSpace::Private,
        }
    }

    fn pointer_bits(&self, space: u32) -> Option<u32> {
        match space {
            2 | 3 | 5 | 6 => Some(32),
            // Buffers, which are no integers.
            7..=9 => None,
            _ => Some(64),
        }
    }

    fn needs(&self, target: &Target, operation: DeviceOp) -> Needs {
        let feature = match operation {
            DeviceOp::Shuffle | DeviceOp::ActiveLanes => Some(Feature::Shuffle),
            DeviceOp::Subgroup => Some(Feature::Dpp),
            DeviceOp::Clusters => Some(Feature::Clusters),
            DeviceOp::SystemAtomics => Some(Feature::SystemAtomics),
            DeviceOp::Matrix(_) => None,
        };
        let stranded = operation == DeviceOp::Shuffle
            && lanes::has_split_wave(target)
            && !target.has(Feature::Permlane64);
        let refusal = stranded.then_some(
            "no instruction joins the halves of its 64-lane waves; use wave32, or gfx1100 and later",
        );
        Needs { feature, ptx: None, refusal }
    }

    fn prepare_module(&self, module: Op, target: &Target) {
        for (name, setting) in [("rocdl.xnack", target.xnack()), ("rocdl.sramecc", target.sramecc())] {
            module.update(name, setting.sign().map(|_| Cx::of(module).boolean(setting == AmdSetting::On)));
        }
    }

    fn mark_kernel(&self, function: Op, target: &Target, bounds: &LaunchBounds) {
        let cx = Cx::of(function);
        // Without this, `rocdl.kernel` would limit the kernel to 256 threads.
        let most = bounds.thread_limit(target);
        let least = if bounds.required_size.is_some() { most } else { 1 };
        function.set("rocdl.kernel", cx.unit());
        function.set("rocdl.flat_work_group_size", cx.string(&format!("{least},{most}")));
        function.unset("rocdl.max_flat_work_group_size");
        function.update(
            "rocdl.reqd_work_group_size",
            bounds.required_size.map(|size| cx.i32s(&size.map(|n| n as i32))),
        );
        if let Some((workgroups, processor)) = bounds.min_workgroups.zip(target.amd()) {
            let waves = (workgroups * most.div_ceil(target.subgroup_size())).div_ceil(processor.simds);
            function.set("rocdl.waves_per_eu", cx.i32_attribute(waves));
        }
    }

    fn bounds(&self, function: Op) -> LaunchBounds {
        let flat = function
            .text("rocdl.flat_work_group_size")
            .or_else(|| function.passthrough("amdgpu-flat-work-group-size"))
            .and_then(|range| range.split_once(',')?.1.trim().parse().ok());
        let maximum = function
            .get("rocdl.max_flat_work_group_size")
            .and_then(integer_value)
            .map(|threads| threads as u32);
        LaunchBounds {
            max_threads: maximum.or(flat),
            required_size: function.sizes("rocdl.reqd_work_group_size").and_then(|size| size.try_into().ok()),
            ..LaunchBounds::none()
        }
    }

    fn read<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        register: Register,
        dim: Dim,
        range: (u32, u64),
    ) -> Result<Value<'c, 'a>> {
        // The hidden kernel arguments of code object version 5 and later.
        let (offset, bits) = match register {
            Register::ThreadId => {
                return Ok(b.register(per_dimension!("rocdl.workitem.id")[dim as usize], range));
            }
            Register::BlockId => {
                return Ok(b.register(per_dimension!("rocdl.workgroup.id")[dim as usize], range));
            }
            Register::GridSize => (4 * dim as u32, 32),
            Register::BlockSize => (12 + 2 * dim as u32, 16),
        };
        let hidden =
            b.compute("llvm.amdgcn.implicitarg.ptr", &[], b.emitter.pointer_type(AddressSpace::Constant));
        let value = b.load_with(
            b.cx().int(bits),
            b.offset(hidden, b.cx().int(8), b.i32(offset))?,
            Access::read_only(),
        )?;
        Ok(b.resize(value, 32))
    }

    fn lane_id<'c, 'a>(&self, b: &Builder<'c, 'a>) -> Result<Value<'c, 'a>> {
        let count = |intrinsic: &str, below| b.compute(intrinsic, &[b.i32(u32::MAX), below], b.cx().i32());
        let low = count("llvm.amdgcn.mbcnt.lo", b.i32(0));
        Ok(if b.target().subgroup_size() == 64 { count("llvm.amdgcn.mbcnt.hi", low) } else { low })
    }

    fn uniform<'c, 'a>(&self, b: &Builder<'c, 'a>, word: Value<'c, 'a>) -> Value<'c, 'a> {
        b.stay_convergent();
        b.compute("llvm.amdgcn.readfirstlane", &[word], b.cx().i32())
    }

    fn clock<'c, 'a>(&self, b: &Builder<'c, 'a>) -> Value<'c, 'a> {
        b.compute("llvm.readcyclecounter", &[], b.cx().i64())
    }

    /// `s_barrier` alone orders no memory.
    fn barrier(&self, b: &Builder) {
        b.plain_fence(Scope::Workgroup, Ordering::Release);
        b.op("rocdl.s.barrier", &[], None, &[]);
        b.plain_fence(Scope::Workgroup, Ordering::Acquire);
    }

    fn subgroup_barrier(&self, b: &Builder) {
        b.plain_fence(Scope::Subgroup, Ordering::Release);
        b.call_intrinsic("llvm.amdgcn.wave.barrier", &[], None);
        b.plain_fence(Scope::Subgroup, Ordering::Acquire);
    }

    fn scope_name(&self, scope: Scope) -> Option<&'static str> {
        match scope {
            Scope::Subgroup => Some("wavefront"),
            Scope::Workgroup => Some("workgroup"),
            Scope::Cluster | Scope::Device => Some("agent"),
            Scope::System => None,
        }
    }

    fn sleep(&self, b: &Builder) {
        b.call_intrinsic("llvm.amdgcn.s.sleep", &[b.i32(2)], None);
    }

    fn hint(&self, b: &Builder, hint: Hint) {
        hints::emit(b, hint);
    }

    fn ballot<'c, 'a>(&self, b: &Builder<'c, 'a>, predicate: Value<'c, 'a>) -> Value<'c, 'a> {
        b.compute("llvm.amdgcn.ballot", &[predicate], b.cx().int(b.target().subgroup_size()))
    }

    fn shuffle<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        mode: Shuffle,
        word: Value<'c, 'a>,
        operand: Value<'c, 'a>,
    ) -> Result<Value<'c, 'a>> {
        lanes::shuffle(b, mode, word, operand)
    }

    fn read_lane<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        word: Value<'c, 'a>,
        lane: Value<'c, 'a>,
    ) -> Value<'c, 'a> {
        b.compute("llvm.amdgcn.readlane", &[word, lane], b.cx().i32())
    }

    fn reduce<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        op: Reduce,
        value: Value<'c, 'a>,
    ) -> Result<Option<Value<'c, 'a>>> {
        lanes::reduce(b, op, value)
    }

    fn scan<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        op: Reduce,
        scan: Scan,
        value: Value<'c, 'a>,
    ) -> Result<Value<'c, 'a>> {
        lanes::scan(b, op, scan, value)
    }

    fn math_symbol(&self, function: Math, element: ElementType, precision: Precision) -> Option<String> {
        use Math::*;
        let approximate = precision == Precision::Approximate
            && element != ElementType::F64
            && matches!(function, Cos | Exp | Exp10 | Exp2 | Log | Log10 | Log2 | Rsqrt | Sin | Sqrt);
        let root = function.row().ocml;
        match (element, approximate) {
            (ElementType::F32, true) => Some(format!("__ocml_native_{root}_f32")),
            // ocml 6.4 squares in f16, so a length is infinite from 256 on.
            (ElementType::F16, _) if matches!(function, Norm3d | Norm4d) => None,
            (ElementType::F16 | ElementType::F32 | ElementType::F64, false) => {
                Some(format!("__ocml_{root}_{element}"))
            }
            _ => None,
        }
    }

    fn sincos_returns_sine(&self) -> bool {
        true
    }

    fn dot4<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        sign: Signedness,
        [left, right, sum]: [Value<'c, 'a>; 3],
    ) -> Option<Value<'c, 'a>> {
        let (has, i32) = (|feature| b.target().has(feature), b.cx().i32());
        let (name, mut operands) = match sign {
            Signedness::Signed if has(Feature::Dot4Signed) => ("llvm.amdgcn.sdot4", vec![left, right, sum]),
            Signedness::Signed if has(Feature::Dot4Mixed) => {
                ("llvm.amdgcn.sudot4", vec![b.flag(true), left, b.flag(true), right, sum])
            }
            Signedness::Unsigned if has(Feature::Dot4Unsigned) => {
                ("llvm.amdgcn.udot4", vec![left, right, sum])
            }
            _ => return None,
        };
        let saturate = b.flag(false);
        operands.push(saturate);
        Some(b.compute(name, &operands, i32))
    }

    fn pick_bytes<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        [low, high]: [Value<'c, 'a>; 2],
        bytes: [u8; 4],
    ) -> Option<Value<'c, 'a>> {
        let has_it = b.target().amd().is_some_and(|processor| processor.generation() >= 8);
        has_it.then(|| {
            b.compute("llvm.amdgcn.perm", &[high, low, b.i32(u32::from_le_bytes(bytes))], b.cx().i32())
        })
    }

    fn pack_floats<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        values: &[Value<'c, 'a>],
        narrow: Narrow<'c, 'a>,
    ) -> Result<Option<Vec<Value<'c, 'a>>>> {
        narrow::pack(b, values, narrow)
    }

    fn unpack_floats<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        bytes: &[Value<'c, 'a>],
        narrow: Narrow<'c, 'a>,
    ) -> Result<Option<Vec<Value<'c, 'a>>>> {
        narrow::unpack(b, bytes, narrow)
    }

    fn is_in_space<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        pointer: Value<'c, 'a>,
        space: AddressSpace,
    ) -> Option<Value<'c, 'a>> {
        let name = match space {
            AddressSpace::Workgroup => "llvm.amdgcn.is.shared",
            AddressSpace::Private => "llvm.amdgcn.is.private",
            _ => return None,
        };
        Some(b.compute(name, &[pointer], b.cx().int(1)))
    }

    fn has_buffers(&self) -> bool {
        true
    }

    fn buffer<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        pointer: Value<'c, 'a>,
        bytes: Value<'c, 'a>,
    ) -> Value<'c, 'a> {
        buffers::resource(b, pointer, bytes)
    }

    fn load_bounded<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        bits: u32,
        from: Address<'c, 'a>,
    ) -> Result<Value<'c, 'a>> {
        Ok(b.compute("llvm.amdgcn.raw.ptr.buffer.load", &buffers::place(b, from), b.raw_type(bits)))
    }

    fn store_bounded<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        value: Value<'c, 'a>,
        to: Address<'c, 'a>,
    ) -> Result<()> {
        b.call_intrinsic(
            "llvm.amdgcn.raw.ptr.buffer.store",
            &[&[value][..], &buffers::place(b, to)].concat(),
            None,
        );
        Ok(())
    }

    fn direct_copy(&self, target: &Target) -> Option<DirectCopy> {
        target.has(Feature::WideLoadsToLds).then_some(DirectCopy::InLaneOrder)
    }

    fn start_copy<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        from: Address<'c, 'a>,
        to: Value<'c, 'a>,
        bytes: u32,
    ) -> Op<'c, 'a> {
        buffers::load_to_lds(b, from, to, bytes)
    }

    fn wait_for_copies(&self, b: &Builder, _pending_groups: u32) {
        buffers::wait_for_loads(b);
    }

    /// Only the low byte is read. LLVM takes two scales that are constant zeros to mean "unscaled".
    fn matrix_scale<'c, 'a>(&self, b: &Builder<'c, 'a>, scales: Fragment<'c, 'a>) -> Result<Value<'c, 'a>> {
        Ok(b.or(b.resize(b.bitcast(scales.value, b.cx().int(8)), 32), b.i32(0x100)))
    }

    fn transfers(&self, target: &Target, direction: Direction, element_bits: u32) -> Vec<Transfer> {
        matrix::transposing_read(target, element_bits)
            .filter(|_| direction == Direction::Load)
            .into_iter()
            .collect()
    }

    fn transfer<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        transfer: &Transfer,
        pointer: Value<'c, 'a>,
        _written: &[Value<'c, 'a>],
    ) -> Result<(Op<'c, 'a>, Vec<Value<'c, 'a>>)> {
        matrix::read(b, transfer, pointer)
    }

    fn atomic<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        op: AtomicOp,
        pointer: Value<'c, 'a>,
        value: Value<'c, 'a>,
        options: AtomicOptions,
    ) -> Result<Value<'c, 'a>> {
        Ok(memory::atomic(b, op, pointer, value, options))
    }

    fn promise_device_memory(&self, atomic: Op) {
        memory::promise_device_memory(atomic);
    }

    fn printf<'c, 'a>(&self, b: &Builder<'c, 'a>, format: &str, arguments: &[Value<'c, 'a>]) -> Result<()> {
        let message = hostcall(b, "__ockl_printf_begin", &[b.i64(0)])?;
        send(b, "__ockl_printf", message, format, arguments)
    }

    fn fail_assertion(&self, b: &Builder, site: &Site) -> Result<()> {
        let text =
            format!("{}:{}: {}: Assertion `{}` failed.\n", site.file, site.line, site.function, site.message);
        let message = hostcall(b, "__ockl_fprintf_stderr_begin", &[])?;
        send(b, "__ockl_fprintf", message, &text.replace('%', "%%"), &[])?;
        b.trap();
        Ok(())
    }
}

fn hostcall<'c, 'a>(b: &Builder<'c, 'a>, name: &str, operands: &[Value<'c, 'a>]) -> Result<Value<'c, 'a>> {
    b.stay_convergent();
    Ok(b.call_function(
        name,
        operands,
        Some(b.cx().i64()),
        &[FunctionAttribute::Convergent, FunctionAttribute::NoUnwind],
    )?
    .output(0))
}

/// Appends a format, then the arguments in packets of seven, to a message for the host.
fn send<'c, 'a>(
    b: &Builder<'c, 'a>,
    stream: &str,
    message: Value<'c, 'a>,
    format: &str,
    arguments: &[Value<'c, 'a>],
) -> Result<()> {
    const PACKET: usize = 7;
    let text =
        [message, b.string(format)?, b.i64(format.len() as i64 + 1), b.i32(arguments.is_empty().into())];
    let mut message = hostcall(b, &format!("{stream}_append_string_n"), &text)?;
    let mut packets = arguments.chunks(PACKET).peekable();
    while let Some(packet) = packets.next() {
        let mut operands = vec![message, b.i32(packet.len() as u32)];
        for &argument in packet {
            let words = b.to_words("printf", argument)?;
            operands.push(b.resize(b.join_words(&words, b.cx().int(32 * words.len() as u32))?, 64));
        }
        operands.resize(2 + PACKET, b.i64(0));
        operands.push(b.i32(packets.peek().is_none().into()));
        message = hostcall(b, &format!("{stream}_append_args"), &operands)?;
    }
    Ok(())
}
