use super::{AttrError, attribute_type, extra, ffi, nullable};
use crate::{
    ffi::Slice,
    ir::{Cx, TypeExt},
    target::{ComputeTypes, DotProductOps, Mma, Operand, StorageWidths, SubgroupOps, Wgp, WorkgroupMma},
};
use melior::ir::{Attribute, AttributeLike, Type, TypeLike, attribute::DictionaryAttribute};

attribute_type! {
    /// `#gputarget.target_wgp`: what one workgroup processor offers. The accessors mirror [`Wgp`].
    TargetWgpAttr, "target wgp", is_wgp
}

fn is_wgp(attribute: Attribute) -> bool {
    // SAFETY: the attribute is alive.
    unsafe { ffi::gputargetIsWgp(attribute.to_raw()) }
}

fn present(limit: u32) -> Option<u32> {
    (limit != 0).then_some(limit)
}

fn three(sizes: Slice<u32>) -> [u32; 3] {
    sizes.get().try_into().expect("the verifier demands three dimensions")
}

impl<'c> TargetWgpAttr<'c> {
    pub(super) fn build(cx: Cx<'c>, wgp: &Wgp) -> Result<Self, AttrError> {
        let mma: Vec<u8> = wgp.mma.iter().map(|mma| mma.index()).collect();
        let scaled = |mma: &Mma| {
            let [lhs, rhs] =
                [Operand::A, Operand::B].map(|operand| cx.element(mma.element_type(operand)).to_raw());
            ffi::ScaledMma { intrinsic: mma.index(), lhs, rhs }
        };
        let scaled_mma: Vec<_> = wgp.scaled_mma.iter().map(scaled).collect();
        let workgroup_mma: Vec<u8> = wgp.workgroup_mma.iter().map(|mma| mma.index()).collect();
        let fields = ffi::WgpFields {
            compute: wgp.compute.bits(),
            storage: wgp.storage.bits(),
            subgroup: wgp.subgroup.bits(),
            dot: wgp.dot.bits(),
            mma: Slice::new(&mma),
            scaled_mma: Slice::new(&scaled_mma),
            workgroup_mma: Slice::new(&workgroup_mma),
            subgroup_sizes: Slice::new(&wgp.subgroup_size_choices),
            sizes: Slice::new(&wgp.max_workgroup_sizes),
            counts: Slice::new(&wgp.max_workgroup_counts),
            dma_sizes: Slice::new(&wgp.dma_sizes),
            threads: wgp.max_thread_count_per_workgroup,
            memory: wgp.max_workgroup_memory_bytes,
            load_bits: wgp.max_load_instruction_bits.unwrap_or(0),
            simds: wgp.simds_per_wgp.unwrap_or(0),
            vgpr_bits: wgp.vgpr_space_bits.unwrap_or(0),
            banks: wgp.workgroup_memory_bank_count.unwrap_or(0),
            extra: nullable(extra::to_attribute(cx, &wgp.extra)?),
        };
        // SAFETY: a `Target`'s fields have passed the verifier's rules, and the call copies them.
        Ok(Self(unsafe { Attribute::from_raw(ffi::gputargetWgpGet(cx.raw(), &fields)) }))
    }

    /// Scalar types that arithmetic works on.
    pub fn compute(&self) -> ComputeTypes {
        ComputeTypes::from_bits_truncate(self.fields().compute)
    }

    /// Widths that buffers can hold.
    pub fn storage(&self) -> StorageWidths {
        StorageWidths::from_bits_truncate(self.fields().storage)
    }

    /// Operations across a subgroup.
    pub fn subgroup(&self) -> SubgroupOps {
        SubgroupOps::from_bits_truncate(self.fields().subgroup)
    }

    /// Dot-product instructions.
    pub fn dot(&self) -> DotProductOps {
        DotProductOps::from_bits_truncate(self.fields().dot)
    }

    /// Matrix instructions, in order of preference.
    pub fn mma(&self) -> Vec<Mma> {
        self.fields().mma.get().iter().filter_map(|&index| Mma::from_index(index)).collect()
    }

    /// Matrix instructions with block scales, in order of preference.
    pub fn scaled_mma(&self) -> Vec<Mma> {
        // SAFETY: the types belong to the attribute's context.
        let element = |raw| unsafe { Type::from_raw(raw) }.as_element();
        let read = |mma: &ffi::ScaledMma| {
            Some(Mma::from_index(mma.intrinsic)?.with_factors(element(mma.lhs)?, element(mma.rhs)?))
        };
        self.fields().scaled_mma.get().iter().filter_map(read).collect()
    }

    /// Matrix instructions that work for several subgroups.
    pub fn workgroup_mma(&self) -> Vec<WorkgroupMma> {
        self.fields()
            .workgroup_mma
            .get()
            .iter()
            .filter_map(|&index| WorkgroupMma::from_index(index))
            .collect()
    }

    /// The subgroup sizes that a kernel can choose from.
    pub fn subgroup_size_choices(&self) -> &'c [u32] {
        self.fields().subgroup_sizes.get()
    }

    /// The largest workgroup in x, y and z.
    pub fn max_workgroup_sizes(&self) -> [u32; 3] {
        three(self.fields().sizes)
    }

    /// The most threads in one workgroup.
    pub fn max_thread_count_per_workgroup(&self) -> u32 {
        self.fields().threads
    }

    /// The most shared memory of one workgroup.
    pub fn max_workgroup_memory_bytes(&self) -> u32 {
        self.fields().memory
    }

    /// The largest grid in x, y and z.
    pub fn max_workgroup_counts(&self) -> [u32; 3] {
        three(self.fields().counts)
    }

    /// The widest load of one thread.
    pub fn max_load_instruction_bits(&self) -> Option<u32> {
        present(self.fields().load_bits)
    }

    /// How many SIMD units share the processor.
    pub fn simds_per_wgp(&self) -> Option<u32> {
        present(self.fields().simds)
    }

    /// The vector register space of one thread.
    pub fn vgpr_space_bits(&self) -> Option<u32> {
        present(self.fields().vgpr_bits)
    }

    /// The widths in bits of direct copies from global to shared memory.
    pub fn dma_sizes(&self) -> &'c [u32] {
        self.fields().dma_sizes.get()
    }

    /// How many banks shared memory has.
    pub fn workgroup_memory_bank_count(&self) -> Option<u32> {
        present(self.fields().banks)
    }

    /// Further facts by name.
    pub fn extra(&self) -> Option<DictionaryAttribute<'c>> {
        self.field(self.fields().extra)?.try_into().ok()
    }

    pub(super) fn to_wgp(self) -> Wgp {
        Wgp {
            compute: self.compute(),
            storage: self.storage(),
            subgroup: self.subgroup(),
            dot: self.dot(),
            mma: self.mma(),
            scaled_mma: self.scaled_mma(),
            workgroup_mma: self.workgroup_mma(),
            subgroup_size_choices: self.subgroup_size_choices().into(),
            max_workgroup_sizes: self.max_workgroup_sizes(),
            max_thread_count_per_workgroup: self.max_thread_count_per_workgroup(),
            max_workgroup_memory_bytes: self.max_workgroup_memory_bytes(),
            max_workgroup_counts: self.max_workgroup_counts(),
            max_load_instruction_bits: self.max_load_instruction_bits(),
            simds_per_wgp: self.simds_per_wgp(),
            vgpr_space_bits: self.vgpr_space_bits(),
            dma_sizes: self.dma_sizes().into(),
            workgroup_memory_bank_count: self.workgroup_memory_bank_count(),
            extra: extra::from_attribute(self.extra()),
        }
    }

    pub(super) fn with_irees_instructions(&self) -> Self {
        let (all, is_known) =
            (self.fields(), |index| Mma::from_index(index).is_some_and(Mma::is_known_to_iree));
        let mma: Vec<_> = all.mma.get().iter().copied().filter(|&index| is_known(index)).collect();
        let scaled: Vec<_> =
            all.scaled_mma.get().iter().copied().filter(|mma| is_known(mma.intrinsic)).collect();
        let fields = ffi::WgpFields {
            mma: Slice::new(&mma),
            scaled_mma: Slice::new(&scaled),
            workgroup_mma: Slice::new(&[]),
            ..all
        };
        // SAFETY: the fields are verified ones with shorter lists, and the call copies them.
        Self(unsafe { Attribute::from_raw(ffi::gputargetWgpGet(Cx::of_attribute(self.0).raw(), &fields)) })
    }

    fn fields(&self) -> ffi::WgpFields<'c> {
        let mut fields = std::mem::MaybeUninit::uninit();
        // SAFETY: the attribute is of this kind, and the call sets every field.
        unsafe {
            ffi::gputargetWgpFields(self.to_raw(), &mut fields);
            fields.assume_init()
        }
    }
}
