//! NVIDIA, through the NVVM dialect and libdevice.

mod assembly;
mod bounded;
mod engines;
mod lanes;
mod lowering;
mod matrix;
mod memory;
mod narrow;

use super::{
    Access, AddressSpace, AtomicOp, AtomicOptions, Builder, DeviceOp, Fragment, FunctionAttribute, Lanes,
    Math, MatrixOrder, MatrixView, Precision, Reduce, Result, Scan, Scope, Shuffle, Signedness,
    backend::{Backend, ClusterRegister, DirectCopy, Names, Needs, Register},
    bounded::Address,
    debug::Site,
    engines::Engines,
    matrix::{Direction, Transfer},
    narrow::Narrow,
};
use crate::{
    ir::{Cx, Dialect, Op, OpExt, integer_value, llvm_dialect::KernelConvention},
    target::{Dim, ElementType, Feature, LaunchBounds, Mma, Operand, PtxVersion, Target, Vendor, ptx::PTX},
};
use melior::ir::{Type, Value, ValueLike};

pub(crate) struct Nvvm;

impl Backend for Nvvm {
    fn names(&self) -> &'static Names {
        &Names {
            vendor: Vendor::Nvidia,
            triple: "nvptx64-nvidia-cuda",
            data_layout: "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64",
            dialect: Dialect::Nvvm,
            prefixes: ["nvvm.", "nvgpu.", "llvm.nvvm."],
            kernel_attribute: "nvvm.kernel",
            kernel_convention: KernelConvention::Ptx,
            bound_keys: &["nvvm.maxntid", "nvvm.reqntid", "nvvm.minctasm", "nvvm.cluster_dim"],
            passes_structs_by_reference: false,
            takes_member_masks: true,
            stack_space: AddressSpace::Generic,
        }
    }

    fn needs(&self, _target: &Target, operation: DeviceOp) -> Needs {
        let (feature, ptx) = match operation {
            DeviceOp::Shuffle | DeviceOp::Subgroup => (Some(Feature::Shuffle), Some(PtxVersion::new(6, 0))),
            DeviceOp::ActiveLanes => (Some(Feature::Shuffle), Some(PtxVersion::new(6, 2))),
            DeviceOp::Clusters => (Some(Feature::Clusters), None),
            DeviceOp::SystemAtomics => (Some(Feature::SystemAtomics), None),
            DeviceOp::Matrix(_) => (None, None),
        };
        Needs { feature, ptx, refusal: None }
    }

    fn check_intrinsic(&self, target: &Target, name: &str) -> Result<()> {
        let needed = name.strip_prefix("llvm.nvvm.").and_then(|name| PTX.intrinsics.version_of(name, None));
        Ok(needed.map_or(Ok(()), |ptx| target.check_ptx(name, ptx))?)
    }

    fn mark_kernel(&self, function: Op, _target: &Target, bounds: &LaunchBounds) {
        let cx = Cx::of(function);
        let sizes = |sizes: [u32; 3]| cx.i32s(&sizes.map(|size| size as i32));
        // ptxas refuses a kernel with both a maximum and a required size.
        let maximum = bounds.max_threads.filter(|_| bounds.required_size.is_none());
        for (name, value) in [
            ("nvvm.kernel", Some(cx.unit())),
            ("nvvm.maxntid", maximum.map(|threads| sizes([threads, 1, 1]))),
            ("nvvm.reqntid", bounds.required_size.map(sizes)),
            ("nvvm.minctasm", bounds.min_workgroups.map(|count| cx.i32_attribute(count))),
            ("nvvm.cluster_dim", bounds.cluster_size.map(sizes)),
        ] {
            function.update(name, value);
        }
    }

    fn bounds(&self, function: Op) -> LaunchBounds {
        let imported = |name: &str| -> Option<Vec<u32>> {
            function.passthrough(name)?.split(',').map(|number| number.trim().parse().ok()).collect()
        };
        let size = |name: &str| {
            function
                .sizes(name)
                .or_else(|| imported(name))
                .map(|sizes| [0, 1, 2].map(|dim| sizes.get(dim).copied().unwrap_or(1)))
        };
        LaunchBounds {
            max_threads: size("nvvm.maxntid").map(|size| size.into_iter().fold(1, u32::saturating_mul)),
            required_size: size("nvvm.reqntid"),
            min_workgroups: (function.get("nvvm.minctasm").and_then(integer_value).map(|count| count as u32))
                .or_else(|| imported("nvvm.minctasm")?.first().copied()),
            cluster_size: size("nvvm.cluster_dim"),
        }
    }

    fn read<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        register: Register,
        dim: Dim,
        range: (u32, u64),
    ) -> Result<Value<'c, 'a>> {
        let names = match register {
            Register::ThreadId => per_dimension!("nvvm.read.ptx.sreg.tid"),
            Register::BlockId => per_dimension!("nvvm.read.ptx.sreg.ctaid"),
            Register::BlockSize => per_dimension!("nvvm.read.ptx.sreg.ntid"),
            Register::GridSize => per_dimension!("nvvm.read.ptx.sreg.nctaid"),
        };
        Ok(b.register(names[dim as usize], range))
    }

    fn lane_id<'c, 'a>(&self, b: &Builder<'c, 'a>) -> Result<Value<'c, 'a>> {
        Ok(b.register("nvvm.read.ptx.sreg.laneid", (0, 32)))
    }

    fn clock<'c, 'a>(&self, b: &Builder<'c, 'a>) -> Value<'c, 'a> {
        b.compute("llvm.nvvm.read.ptx.sreg.clock64", &[], b.cx().i64())
    }

    fn read_cluster<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        register: ClusterRegister,
        dim: Dim,
    ) -> Result<Value<'c, 'a>> {
        let names = match register {
            ClusterRegister::Id => per_dimension!("nvvm.read.ptx.sreg.clusterid"),
            ClusterRegister::Count => per_dimension!("nvvm.read.ptx.sreg.nclusterid"),
            ClusterRegister::BlockId => per_dimension!("nvvm.read.ptx.sreg.cluster.ctaid"),
            ClusterRegister::Size => per_dimension!("nvvm.read.ptx.sreg.cluster.nctaid"),
        };
        Ok(b.make(names[dim as usize], &[], b.cx().i32()))
    }

    fn cluster_barrier(&self, b: &Builder) -> Result<()> {
        b.call_intrinsic("llvm.nvvm.barrier.cluster.arrive", &[], None);
        b.call_intrinsic("llvm.nvvm.barrier.cluster.wait", &[], None);
        Ok(())
    }

    fn barrier(&self, b: &Builder) {
        b.op("nvvm.barrier0", &[], None, &[]);
    }

    fn has_named_barriers(&self) -> bool {
        true
    }

    fn named_barrier(&self, b: &Builder, name: u32, threads: Option<u32>) {
        b.stay_convergent();
        match threads {
            Some(threads) => b.call_intrinsic(
                "llvm.nvvm.barrier.cta.sync.aligned.count",
                &[b.i32(name), b.i32(threads)],
                None,
            ),
            None => b.call_intrinsic("llvm.nvvm.barrier.cta.sync.all", &[b.i32(name)], None),
        };
    }

    fn engines(&self, target: &Target) -> Option<&'static dyn Engines> {
        let is_allowed = target.check_ptx("a tensor copy", PtxVersion::new(8, 0)).is_ok();
        (target.has(Feature::TensorCopy) && is_allowed).then_some(&engines::PtxEngines)
    }

    fn subgroup_barrier(&self, b: &Builder) {
        b.call_intrinsic("llvm.nvvm.bar.warp.sync", &[lanes::members(b)], None);
    }

    fn scope_name(&self, scope: Scope) -> Option<&'static str> {
        match scope {
            Scope::Subgroup | Scope::Workgroup => Some("block"),
            Scope::Cluster => Some("cluster"),
            Scope::Device => Some("device"),
            Scope::System => None,
        }
    }

    fn sleep(&self, b: &Builder) {
        const NANOSECONDS: u32 = 64;
        if b.target().has(Feature::Nanosleep)
            && b.target().check_ptx("nanosleep", PtxVersion::new(6, 3)).is_ok()
        {
            b.call_intrinsic("llvm.nvvm.nanosleep", &[b.i32(NANOSECONDS)], None);
        }
    }

    fn member_mask<'c, 'a>(&self, b: &Builder<'c, 'a>) -> Option<Value<'c, 'a>> {
        (b.lanes == Lanes::Active).then(|| b.compute("llvm.nvvm.activemask", &[], b.cx().i32()))
    }

    fn ballot<'c, 'a>(&self, b: &Builder<'c, 'a>, predicate: Value<'c, 'a>) -> Value<'c, 'a> {
        b.compute("llvm.nvvm.vote.ballot.sync", &[lanes::members(b), predicate], b.cx().i32())
    }

    fn shuffle<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        mode: Shuffle,
        word: Value<'c, 'a>,
        operand: Value<'c, 'a>,
    ) -> Result<Value<'c, 'a>> {
        Ok(lanes::shuffle(b, mode, word, operand))
    }

    fn read_lane<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        word: Value<'c, 'a>,
        lane: Value<'c, 'a>,
    ) -> Value<'c, 'a> {
        lanes::shuffle(b, Shuffle::Index, word, lane)
    }

    fn match_any<'c, 'a>(&self, b: &Builder<'c, 'a>, word: Value<'c, 'a>) -> Option<Value<'c, 'a>> {
        b.target()
            .has(Feature::Match)
            .then(|| b.compute("llvm.nvvm.match.any.sync.i32", &[lanes::members(b), word], b.cx().i32()))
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
        let [single, double] = function.row().libdevice;
        Some(match (element, precision, function) {
            (ElementType::F32, Precision::Approximate, Sqrt) => "llvm.nvvm.sqrt.approx.f".into(),
            (
                ElementType::F32,
                Precision::Approximate,
                Cos | Exp | Exp10 | Log | Log10 | Log2 | Pow | Sin | Tan | Tanh,
            ) => format!("__nv_fast_{single}"),
            (ElementType::F32, ..) => format!("__nv_{single}"),
            (ElementType::F64, ..) => format!("__nv_{double}"),
            _ => return None,
        })
    }

    fn sincos_returns_sine(&self) -> bool {
        false
    }

    fn dot4<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        sign: Signedness,
        operands: [Value<'c, 'a>; 3],
    ) -> Option<Value<'c, 'a>> {
        let (feature, name) = match sign {
            Signedness::Signed => (Feature::Dot4Signed, "llvm.nvvm.idp4a.s.s"),
            Signedness::Unsigned => (Feature::Dot4Unsigned, "llvm.nvvm.idp4a.u.u"),
        };
        b.target().has(feature).then(|| b.compute(name, &operands, b.cx().i32()))
    }

    fn pick_bytes<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        [low, high]: [Value<'c, 'a>; 2],
        bytes: [u8; 4],
    ) -> Option<Value<'c, 'a>> {
        let selector = bytes.into_iter().rev().fold(0, |all, byte| all << 4 | u32::from(byte));
        Some(b.compute("llvm.nvvm.prmt", &[low, high, b.i32(selector)], b.cx().i32()))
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
            AddressSpace::Workgroup => "llvm.nvvm.isspacep.shared",
            AddressSpace::Private => "llvm.nvvm.isspacep.local",
            _ => return None,
        };
        Some(b.compute(name, &[pointer], b.cx().int(1)))
    }

    fn special_load<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        r#type: Type<'c>,
        pointer: Value<'c, 'a>,
        access: Access,
    ) -> Result<Option<Value<'c, 'a>>> {
        memory::streaming_load(b, r#type, pointer, access)
    }

    fn special_store<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        value: Value<'c, 'a>,
        pointer: Value<'c, 'a>,
        access: Access,
    ) -> Result<Option<()>> {
        memory::streaming_store(b, value, pointer, access)
    }

    fn load_bounded<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        bits: u32,
        from: Address<'c, 'a>,
    ) -> Result<Value<'c, 'a>> {
        bounded::load(b, bits, from)
    }

    fn store_bounded<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        value: Value<'c, 'a>,
        to: Address<'c, 'a>,
    ) -> Result<()> {
        bounded::store(b, value, to)
    }

    fn direct_copy(&self, target: &Target) -> Option<DirectCopy> {
        target.has(Feature::AsyncCopy).then_some(DirectCopy::EachLane)
    }

    fn start_copy<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        from: Address<'c, 'a>,
        to: Value<'c, 'a>,
        bytes: u32,
    ) -> Op<'c, 'a> {
        bounded::start_copy(b, from, to, bytes)
    }

    fn commit_copies(&self, b: &Builder) {
        b.call_intrinsic("llvm.nvvm.cp.async.commit.group", &[], None);
    }

    fn wait_for_copies(&self, b: &Builder, pending_groups: u32) {
        b.call_intrinsic("llvm.nvvm.cp.async.wait.group", &[b.i32(pending_groups)], None);
    }

    fn atomic<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        op: AtomicOp,
        pointer: Value<'c, 'a>,
        value: Value<'c, 'a>,
        options: AtomicOptions,
    ) -> Result<Value<'c, 'a>> {
        memory::atomic(b, op, pointer, value, options)
    }

    fn has_ordered_atomics(&self, target: &Target) -> bool {
        target.has(Feature::OrderedAtomics)
    }

    fn matrix_registers<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        fragment: Value<'c, 'a>,
        (mma, operand): (Mma, Operand),
        carrier: ElementType,
    ) -> Result<Vec<Value<'c, 'a>>> {
        matrix::registers(b, matrix::in_containers(b, fragment, mma, operand), carrier)
    }

    fn matrix_scale<'c, 'a>(&self, b: &Builder<'c, 'a>, scales: Fragment<'c, 'a>) -> Result<Value<'c, 'a>> {
        matrix::scale(b, scales)
    }

    fn transfers(&self, target: &Target, direction: Direction, element_bits: u32) -> Vec<Transfer> {
        matrix::transfers(target, direction, element_bits)
    }

    fn transfer<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        transfer: &Transfer,
        pointer: Value<'c, 'a>,
        written: &[Value<'c, 'a>],
    ) -> Result<(Op<'c, 'a>, Vec<Value<'c, 'a>>)> {
        Ok(matrix::transfer(b, transfer, pointer, written))
    }

    fn matrix_intrinsic(&self, mma: Mma, orders: [MatrixOrder; 2]) -> String {
        matrix::intrinsic(mma, orders)
    }

    fn load_opaque<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        mma: Mma,
        operand: Operand,
        view: MatrixView<'c, 'a>,
    ) -> Result<Vec<Value<'c, 'a>>> {
        matrix::load(b, mma, operand, view)
    }

    fn store_opaque<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        fragment: Fragment<'c, 'a>,
        view: MatrixView<'c, 'a>,
    ) -> Result<()> {
        matrix::store(b, fragment, view)
    }

    fn printf<'c, 'a>(&self, b: &Builder<'c, 'a>, format: &str, arguments: &[Value<'c, 'a>]) -> Result<()> {
        let cx = b.cx();
        let buffer = if arguments.is_empty() {
            b.make("llvm.mlir.zero", &[], cx.pointer(0))
        } else {
            // `vprintf` reads its arguments as the fields of a struct.
            let fields = b.aggregate(arguments);
            let buffer = b.stack_memory(fields.r#type(), 1)?;
            b.store(fields, buffer)?;
            buffer
        };
        b.call_function(
            "vprintf",
            &[b.string(format)?, buffer],
            Some(cx.i32()),
            &[FunctionAttribute::NoUnwind],
        )
        .map(drop)
    }

    fn fail_assertion(&self, b: &Builder, site: &Site) -> Result<()> {
        let character_size = b.i64(1);
        let arguments = [
            b.string(site.message)?,
            b.string(site.file)?,
            b.i32(site.line),
            b.string(site.function)?,
            character_size,
        ];
        b.call_function("__assertfail", &arguments, None, &[FunctionAttribute::NoUnwind]).map(drop)
    }
}
