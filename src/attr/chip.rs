use super::{AttrError, attribute_type, extra, ffi, nullable};
use crate::{
    ir::{Cx, attribute_bytes},
    target::{Chip, ElementType},
};
use melior::ir::{
    Attribute, AttributeLike,
    attribute::{DictionaryAttribute, FloatAttribute},
};
use std::collections::BTreeMap;

attribute_type! {
    /// `#gputarget.target_chip`: what a product adds to its architecture. The accessors mirror [`Chip`].
    TargetChipAttr, "target chip", is_chip
}

fn is_chip(attribute: Attribute) -> bool {
    // SAFETY: the attribute is alive.
    unsafe { ffi::gputargetIsChip(attribute.to_raw()) }
}

fn rate(attribute: Attribute) -> Option<f32> {
    Some(FloatAttribute::try_from(attribute).ok()?.value() as f32)
}

impl<'c> TargetChipAttr<'c> {
    pub(super) fn build(cx: Cx<'c>, chip: &Chip) -> Result<Self, AttrError> {
        let f32 = cx.element(ElementType::F32);
        let rates: Vec<_> = chip
            .perf_tflops
            .iter()
            .map(|(name, &rate)| (name.as_str(), cx.float(f32, rate.into())))
            .collect();
        let fields = ffi::ChipFields {
            count: chip.wgp_count,
            sku: nullable(chip.sku.as_deref().map(|sku| cx.string(sku))),
            bandwidth: nullable(chip.memory_bandwidth_tbps.map(|rate| cx.float(f32, rate.into()))),
            rates: nullable((!rates.is_empty()).then(|| cx.dictionary(&rates))),
            extra: nullable(extra::to_attribute(cx, &chip.extra)?),
        };
        // SAFETY: the fields are verified, and building the wgp attribute has loaded the dialect.
        Ok(Self(unsafe { Attribute::from_raw(ffi::gputargetChipGet(cx.raw(), &fields)) }))
    }

    /// How many workgroup processors it has.
    pub fn wgp_count(&self) -> u32 {
        self.fields().count
    }

    /// The product's name in the database.
    pub fn sku(&self) -> Option<&'c str> {
        str::from_utf8(attribute_bytes(self.field(self.fields().sku)?)?).ok()
    }

    /// Peak memory bandwidth in TB/s.
    pub fn memory_bandwidth_tbps(&self) -> Option<f32> {
        rate(self.field(self.fields().bandwidth)?)
    }

    /// Peak dense rates in TFLOP/s, by the name of a compute type.
    pub fn perf_tflops(&self) -> BTreeMap<String, f32> {
        let rates = self.field(self.fields().rates).and_then(|rates| rates.try_into().ok());
        extra::entries(rates).filter_map(|(name, value)| Some((name, rate(value)?))).collect()
    }

    /// Further facts by name.
    pub fn extra(&self) -> Option<DictionaryAttribute<'c>> {
        self.field(self.fields().extra)?.try_into().ok()
    }

    pub(super) fn to_chip(self) -> Chip {
        Chip {
            wgp_count: self.wgp_count(),
            sku: self.sku().map(Into::into),
            memory_bandwidth_tbps: self.memory_bandwidth_tbps(),
            perf_tflops: self.perf_tflops(),
            extra: extra::from_attribute(self.extra()),
        }
    }

    fn fields(&self) -> ffi::ChipFields {
        let mut fields = std::mem::MaybeUninit::uninit();
        // SAFETY: the attribute is of this kind, and the call sets every field.
        unsafe {
            ffi::gputargetChipFields(self.to_raw(), &mut fields);
            fields.assume_init()
        }
    }
}
