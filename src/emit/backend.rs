//! What differs between vendors.

use super::{
    Access, AddressSpace, AtomicOp, AtomicOptions, Builder, DeviceOp, EmitError, Fragment, InstructionClass,
    Math, MatrixOrder, MatrixView, Precision, Reduce, Result, Scan, Scope, Shuffle, Signedness,
    bounded::Address,
    debug::Site,
    lowering::Lowering,
    matrix::{Direction, Transfer},
    narrow::Narrow,
    nvvm::Nvvm,
    rocdl::Rocdl,
};
use crate::{
    ir::{Dialect, Op, llvm_dialect::KernelConvention},
    target::{Api, Dim, ElementType, Feature, LaunchBounds, Mma, Operand, PtxVersion, Target, Vendor},
};
use melior::ir::{Type, Value, ValueLike};

/// A coordinate that the hardware or the runtime provides in three dimensions.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Register {
    ThreadId,
    BlockId,
    BlockSize,
    GridSize,
}

/// The same for clusters.
#[derive(Clone, Copy)]
pub(crate) enum ClusterRegister {
    Id,
    Count,
    BlockId,
    Size,
}

/// What a portable operation needs of a target.
#[derive(Default)]
pub(crate) struct Needs {
    pub feature: Option<Feature>,
    pub ptx: Option<PtxVersion>,
    /// A reason that no feature of the database expresses.
    pub refusal: Option<&'static str>,
}

/// What a scheduler may be told.
pub(crate) enum Hint<'h> {
    /// With the classes that may pass it.
    Barrier(&'h [InstructionClass]),
    Group(InstructionClass, u16),
    Priority(u8),
}

/// How an instruction that copies from global to shared memory says where to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum DirectCopy {
    /// Each lane gives an address for its 4, 8 or 16 bytes.
    EachLane,
    /// The subgroup gives one, after which each lane has 16 bytes.
    InLaneOrder,
}

/// The names that a vendor's LLVM back end goes by.
pub(crate) struct Names {
    pub vendor: Vendor,
    pub triple: &'static str,
    pub data_layout: &'static str,
    pub dialect: Dialect,
    /// The prefixes of the vendor's operations and intrinsics.
    pub prefixes: [&'static str; 3],
    pub kernel_attribute: &'static str,
    pub kernel_convention: KernelConvention,
    /// LLVM's string attributes that [`Backend::bounds`] reads.
    pub bound_keys: &'static [&'static str],
    /// Whether a kernel gets a struct as a pointer to its arguments, not as a copy.
    pub passes_structs_by_reference: bool,
    /// Whether cross-lane instructions name the lanes that they wait for.
    pub takes_member_masks: bool,
    /// The address space that `alloca` must use.
    pub stack_space: AddressSpace,
}

/// Methods that move values between lanes take and return `i32` words. A default is the
/// portable way, or else a refusal, so a back end states only what its hardware adds.
pub(crate) trait Backend: Lowering + Sync {
    fn names(&self) -> &'static Names;
    fn pointer_bits(&self, _space: u32) -> Option<u32> {
        Some(64)
    }
    fn needs(&self, target: &Target, operation: DeviceOp) -> Needs;
    /// Refuses an intrinsic of this vendor's that the target may not use.
    fn check_intrinsic(&self, _target: &Target, _name: &str) -> Result<()> {
        Ok(())
    }
    fn prepare_module(&self, _module: Op, _target: &Target) {}
    fn mark_kernel(&self, function: Op, target: &Target, bounds: &LaunchBounds);
    /// The bounds in this vendor's attributes.
    fn bounds(&self, function: Op) -> LaunchBounds;

    /// A value in `range`, which excludes its end.
    fn read<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        register: Register,
        dim: Dim,
        range: (u32, u64),
    ) -> Result<Value<'c, 'a>>;
    fn lane_id<'c, 'a>(&self, b: &Builder<'c, 'a>) -> Result<Value<'c, 'a>>;
    /// Tells the compiler that all lanes hold the same word.
    fn uniform<'c, 'a>(&self, _b: &Builder<'c, 'a>, word: Value<'c, 'a>) -> Value<'c, 'a> {
        word
    }
    fn clock<'c, 'a>(&self, b: &Builder<'c, 'a>) -> Value<'c, 'a>;

    fn read_cluster<'c, 'a>(&self, b: &Builder<'c, 'a>, _: ClusterRegister, _: Dim) -> Result<Value<'c, 'a>> {
        Err(not_emitted(b, DeviceOp::Clusters))
    }
    fn cluster_barrier(&self, b: &Builder) -> Result<()> {
        Err(not_emitted(b, DeviceOp::Clusters))
    }

    fn barrier(&self, b: &Builder);
    fn has_named_barriers(&self) -> bool {
        false
    }
    /// For so many threads, or for all from several places.
    fn named_barrier(&self, _: &Builder, _name: u32, _threads: Option<u32>) {
        unreachable!("it has none")
    }
    fn engines(&self, _: &Target) -> Option<&'static dyn super::engines::Engines> {
        None
    }
    fn subgroup_barrier(&self, b: &Builder);
    /// LLVM's name for a scope; none for the whole system.
    fn scope_name(&self, scope: Scope) -> Option<&'static str>;
    fn sleep(&self, b: &Builder);
    fn hint(&self, _b: &Builder, _hint: Hint) {}

    /// The mask that the vendor's cross-lane instructions take, if they take one.
    fn member_mask<'c, 'a>(&self, _b: &Builder<'c, 'a>) -> Option<Value<'c, 'a>> {
        None
    }
    fn ballot<'c, 'a>(&self, b: &Builder<'c, 'a>, predicate: Value<'c, 'a>) -> Value<'c, 'a>;
    fn shuffle<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        mode: Shuffle,
        word: Value<'c, 'a>,
        operand: Value<'c, 'a>,
    ) -> Result<Value<'c, 'a>>;
    fn read_lane<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        word: Value<'c, 'a>,
        lane: Value<'c, 'a>,
    ) -> Value<'c, 'a>;
    /// The lanes with an equal word, if one instruction finds them.
    fn match_any<'c, 'a>(&self, _b: &Builder<'c, 'a>, _word: Value<'c, 'a>) -> Option<Value<'c, 'a>> {
        None
    }
    /// `None` leaves the work to the algorithm for arbitrary lanes.
    fn reduce<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        op: Reduce,
        value: Value<'c, 'a>,
    ) -> Result<Option<Value<'c, 'a>>>;
    /// A scan over the leading lanes. The first lane of an exclusive one gets `op`'s neutral value.
    fn scan<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        op: Reduce,
        scan: Scan,
        value: Value<'c, 'a>,
    ) -> Result<Value<'c, 'a>>;

    fn math_symbol(&self, function: Math, element: ElementType, precision: Precision) -> Option<String>;
    /// Whether the library's `sincos` returns the sine, rather than storing it too.
    fn sincos_returns_sine(&self) -> bool;
    fn dot4<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        sign: Signedness,
        operands: [Value<'c, 'a>; 3],
    ) -> Option<Value<'c, 'a>>;

    /// Four of the eight bytes of two words, if one instruction picks them.
    fn pick_bytes<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        words: [Value<'c, 'a>; 2],
        bytes: [u8; 4],
    ) -> Option<Value<'c, 'a>>;

    /// At least the bytes that [`Builder::pack_floats`] gives for these `f32`s, if the target has an instruction.
    fn pack_floats<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        values: &[Value<'c, 'a>],
        narrow: Narrow<'c, 'a>,
    ) -> Result<Option<Vec<Value<'c, 'a>>>>;
    /// At least the `f32`s that these bytes stand for, in the same way.
    fn unpack_floats<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        bytes: &[Value<'c, 'a>],
        narrow: Narrow<'c, 'a>,
    ) -> Result<Option<Vec<Value<'c, 'a>>>>;

    /// `None` if the hardware cannot tell.
    fn is_in_space<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        pointer: Value<'c, 'a>,
        space: AddressSpace,
    ) -> Option<Value<'c, 'a>>;
    /// An access that LLVM's own flags do not select. `None` leaves it to them.
    fn special_load<'c, 'a>(
        &self,
        _b: &Builder<'c, 'a>,
        _type: Type<'c>,
        _pointer: Value<'c, 'a>,
        _access: Access,
    ) -> Result<Option<Value<'c, 'a>>> {
        Ok(None)
    }
    fn special_store<'c, 'a>(
        &self,
        _b: &Builder<'c, 'a>,
        _value: Value<'c, 'a>,
        _pointer: Value<'c, 'a>,
        _access: Access,
    ) -> Result<Option<()>> {
        Ok(None)
    }
    /// Whether bounded accesses are [`Address::InBuffer`], and not [`Address::Guarded`].
    fn has_buffers(&self) -> bool {
        false
    }
    /// What describes so many bytes after a pointer to the hardware, which checks each access against them.
    fn buffer<'c, 'a>(
        &self,
        _b: &Builder<'c, 'a>,
        pointer: Value<'c, 'a>,
        _bytes: Value<'c, 'a>,
    ) -> Value<'c, 'a> {
        pointer
    }
    /// Gives and takes a [`Builder::raw_type`].
    fn load_bounded<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        bits: u32,
        from: Address<'c, 'a>,
    ) -> Result<Value<'c, 'a>>;
    fn store_bounded<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        value: Value<'c, 'a>,
        to: Address<'c, 'a>,
    ) -> Result<()>;

    fn direct_copy(&self, target: &Target) -> Option<DirectCopy>;
    /// Starts a copy from a bounded address, which gives zeros out of bounds.
    fn start_copy<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        from: Address<'c, 'a>,
        to: Value<'c, 'a>,
        bytes: u32,
    ) -> Op<'c, 'a>;
    fn commit_copies(&self, _b: &Builder) {}
    fn wait_for_copies(&self, b: &Builder, pending_groups: u32);

    fn atomic<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        op: AtomicOp,
        pointer: Value<'c, 'a>,
        value: Value<'c, 'a>,
        options: AtomicOptions,
    ) -> Result<Value<'c, 'a>>;
    /// Tells LLVM that an atomic is in this device's own memory, where that allows a shorter form.
    fn promise_device_memory(&self, _atomic: Op) {}
    /// Whether atomic instructions carry an ordering themselves, or need fences around them.
    fn has_ordered_atomics(&self, _target: &Target) -> bool {
        true
    }

    /// A lane's vector as a matrix intrinsic takes it, with elements of `carrier`.
    fn matrix_registers<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        fragment: Value<'c, 'a>,
        (_mma, _operand): (Mma, Operand),
        carrier: ElementType,
    ) -> Result<Vec<Value<'c, 'a>>> {
        let length = b.bits_of("a fragment", fragment.r#type())? / carrier.bits();
        Ok(vec![b.bitcast(fragment, b.carrier(b.cx().element(carrier), length))])
    }
    /// A lane's scales as the one word that a matrix intrinsic takes.
    fn matrix_scale<'c, 'a>(&self, b: &Builder<'c, 'a>, scales: Fragment<'c, 'a>) -> Result<Value<'c, 'a>>;
    /// The instructions that move elements of this width between shared memory and other lanes, the widest first.
    fn transfers(&self, target: &Target, direction: Direction, element_bits: u32) -> Vec<Transfer>;
    /// Emits one of them. It gives the operation, and the words that were read.
    fn transfer<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        transfer: &Transfer,
        pointer: Value<'c, 'a>,
        written: &[Value<'c, 'a>],
    ) -> Result<(Op<'c, 'a>, Vec<Value<'c, 'a>>)>;
    /// The intrinsic for factors that were loaded from matrices of these orders.
    fn matrix_intrinsic(&self, mma: Mma, _orders: [MatrixOrder; 2]) -> String {
        mma.call().intrinsic.clone()
    }
    /// A lane's elements of an operand that has no known layout.
    fn load_opaque<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        mma: Mma,
        _operand: Operand,
        _view: MatrixView<'c, 'a>,
    ) -> Result<Vec<Value<'c, 'a>>> {
        Err(not_emitted(b, DeviceOp::Matrix(mma)))
    }
    fn store_opaque<'c, 'a>(
        &self,
        b: &Builder<'c, 'a>,
        fragment: Fragment<'c, 'a>,
        _view: MatrixView<'c, 'a>,
    ) -> Result<()> {
        Err(not_emitted(b, DeviceOp::Matrix(fragment.mma)))
    }

    /// Arguments are `i32`, `i64`, `f64` or generic pointers.
    fn printf<'c, 'a>(&self, b: &Builder<'c, 'a>, format: &str, arguments: &[Value<'c, 'a>]) -> Result<()>;
    /// Reports a failed assertion and stops the kernel.
    fn fail_assertion(&self, b: &Builder, site: &Site) -> Result<()>;
}

fn not_emitted(b: &Builder, operation: DeviceOp) -> EmitError {
    let advice = "this crate has no instruction for that on this vendor's GPUs";
    EmitError::unsupported(operation, b.target(), advice)
}

pub(crate) const BACKENDS: [&dyn Backend; 2] = [&Nvvm, &Rocdl];

/// The one place where the vendor is chosen.
pub(crate) fn for_target(target: &Target) -> Result<&'static dyn Backend> {
    let advice = match (target.api(), target.vendor()) {
        (Api::Cuda, Vendor::Nvidia) => return Ok(&Nvvm),
        (Api::Hip, Vendor::Amd) => return Ok(&Rocdl),
        (Api::Cuda | Api::Hip, _) => "its `arch` is no NVIDIA or AMD processor that `gputarget list` shows",
        _ => {
            "it takes SPIR-V: `gputarget attr --format spirv` gives the attribute for upstream's SPIR-V passes"
        }
    };
    Err(EmitError::NoBackend { target: target.to_string(), advice })
}
