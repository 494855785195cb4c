use super::{
    cases::{BadAttribute, Case},
    llvm_dialect::OPERAND_GROUPS,
};
use crate::ffi;
use melior::ir::{
    Attribute, AttributeLike, BlockLike, BlockRef, Operation, OperationRef, Region, RegionLike, Type, Value,
    ValueLike,
    attribute::{ArrayAttribute, DictionaryAttribute, FloatAttribute},
    operation::OperationLike,
};
use mlir_sys::*;
use std::{borrow::Cow, iter::successors};

pub(crate) type Op<'c, 'a> = OperationRef<'c, 'a>;

/// melior hands passes a shared reference to the operation that they are meant to change.
pub(crate) trait OpExt<'c: 'a, 'a>: Sized {
    fn from_like(operation: &impl OperationLike<'c, 'a>) -> Self;
    fn kind(self) -> &'c str;
    fn get(self, name: &str) -> Option<Attribute<'c>>;
    fn set(self, name: &str, attribute: Attribute<'c>);
    fn unset(self, name: &str);
    /// Sets an attribute, or removes it if there is no value.
    fn update(self, name: &str, attribute: Option<Attribute<'c>>) {
        match attribute {
            Some(attribute) => self.set(name, attribute),
            None => self.unset(name),
        }
    }
    fn text(self, name: &str) -> Option<Cow<'c, str>>;
    fn required_text(self, name: &'static str) -> Result<Cow<'c, str>, BadAttribute>;
    fn type_at(self, name: &str) -> Option<Type<'c>>;
    fn sizes(self, name: &str) -> Option<Vec<u32>>;
    /// A dense array of `i64`, or nothing.
    fn numbers(self, name: &str) -> Vec<i64>;
    /// The case of an enum attribute that the operation may lack.
    fn optional_case<T: Case>(self, name: &'static str) -> Result<Option<T>, BadAttribute>;
    fn case<T: Case>(self, name: &'static str) -> Result<T, BadAttribute>;
    /// The items of an array attribute, or nothing.
    fn items(self, name: &str) -> Vec<Attribute<'c>> {
        self.get(name).map(items_of).unwrap_or_default()
    }
    /// An attribute of one of a function's parameters.
    fn parameter_attribute(self, index: usize, name: &str) -> Option<Attribute<'c>> {
        let all = ArrayAttribute::try_from(self.get("arg_attrs")?).ok()?;
        DictionaryAttribute::try_from(all.element(index).ok()?).ok()?.element_by_name(name)
    }
    /// The value of one of LLVM's string attributes, which `llvm.func` keeps in a list.
    fn passthrough(self, key: &str) -> Option<Cow<'c, str>>;
    fn output(self, index: usize) -> Value<'c, 'a>;
    fn outputs(self) -> Vec<Value<'c, 'a>>;
    /// The blocks of all its regions.
    fn blocks(self) -> Vec<BlockRef<'c, 'a>>;
    fn inputs(self) -> Vec<Value<'c, 'a>>;
    /// The first operands, of an operation whose verifier demands as many.
    fn leading_inputs<const N: usize>(self) -> [Value<'c, 'a>; N];
    /// The operands in the groups that the operation's definition declares, if it has several optional ones.
    fn input_groups(self) -> Vec<Vec<Value<'c, 'a>>>;
    fn set_input(self, index: usize, value: Value<'c, 'a>);
    fn entry_block(self) -> Option<BlockRef<'c, 'a>>;
    /// The operations of the first block of the first region.
    fn children(self) -> impl Iterator<Item = Self>;
    fn children_backwards(self) -> impl Iterator<Item = Self>;
    /// The one before it in its block.
    fn previous(self) -> Option<Self>;
    /// The operation itself, then its parents.
    fn ancestors(self) -> impl Iterator<Item = Self>;
    /// Every operation inside, parents first, each with its depth. Uses no recursion.
    fn descendants_with_depth(self) -> Vec<(Self, usize)>;
    fn descendants(self) -> impl Iterator<Item = Self> {
        self.descendants_with_depth().into_iter().map(|(operation, _)| operation)
    }
    fn detach(self) -> Operation<'c>;
    fn deep_copy(self) -> Operation<'c>;
    /// Moves the blocks of the first region into a new one.
    fn take_region(self) -> Region<'c>;
    /// Destroys an operation whose results have no uses. No copy of `self` may be used after.
    fn erase(self);
}

impl<'c: 'a, 'a> OpExt<'c, 'a> for Op<'c, 'a> {
    fn from_like(operation: &impl OperationLike<'c, 'a>) -> Self {
        // SAFETY: the same operation, for the same lifetimes.
        unsafe { Self::from_raw(operation.to_raw()) }
    }

    fn kind(self) -> &'c str {
        // SAFETY: the context owns operation names.
        unsafe { ffi::name(mlirIdentifierStr(mlirOperationGetName(self.to_raw()))) }
    }

    fn get(self, name: &str) -> Option<Attribute<'c>> {
        // SAFETY: the operation is alive, and the name is only read.
        unsafe {
            Attribute::from_option_raw(mlirOperationGetAttributeByName(self.to_raw(), ffi::string_ref(name)))
        }
    }

    fn set(self, name: &str, attribute: Attribute<'c>) {
        // SAFETY: the operation is alive, and the name is copied.
        unsafe { mlirOperationSetAttributeByName(self.to_raw(), ffi::string_ref(name), attribute.to_raw()) }
    }

    fn unset(self, name: &str) {
        // SAFETY: the operation is alive, and the name is only read.
        unsafe { mlirOperationRemoveAttributeByName(self.to_raw(), ffi::string_ref(name)) };
    }

    fn text(self, name: &str) -> Option<Cow<'c, str>> {
        attribute_bytes(self.get(name)?).map(String::from_utf8_lossy)
    }

    fn required_text(self, name: &'static str) -> Result<Cow<'c, str>, BadAttribute> {
        self.text(name).ok_or_else(|| BadAttribute::at(self, name))
    }

    fn type_at(self, name: &str) -> Option<Type<'c>> {
        Some(melior::ir::attribute::TypeAttribute::try_from(self.get(name)?).ok()?.value())
    }

    fn sizes(self, name: &str) -> Option<Vec<u32>> {
        let array = melior::ir::attribute::DenseI32ArrayAttribute::try_from(self.get(name)?).ok()?;
        // SAFETY: a dense array of i32. melior's `len` reads it as another kind of array.
        let length = unsafe { mlirDenseArrayGetNumElements(array.to_raw()) };
        // SAFETY: each index is below the length.
        Some((0..length).map(|i| unsafe { mlirDenseI32ArrayGetElement(array.to_raw(), i) } as u32).collect())
    }

    fn output(self, index: usize) -> Value<'c, 'a> {
        self.result(index).expect("the operation was built or verified with this result").into()
    }

    fn numbers(self, name: &str) -> Vec<i64> {
        // SAFETY: the accessors get a dense array of i64, and indices below its length.
        unsafe {
            let array = self
                .get(name)
                .map(|array| array.to_raw())
                .filter(|&array| mlirAttributeIsADenseI64Array(array));
            let elements = |array| {
                (0..mlirDenseArrayGetNumElements(array)).map(move |i| mlirDenseI64ArrayGetElement(array, i))
            };
            array.into_iter().flat_map(elements).collect()
        }
    }

    fn optional_case<T: Case>(self, name: &'static str) -> Result<Option<T>, BadAttribute> {
        self.get(name).map(|_| self.case(name)).transpose()
    }

    fn case<T: Case>(self, name: &'static str) -> Result<T, BadAttribute> {
        self.get(name).and_then(T::of).ok_or_else(|| BadAttribute::at(self, name))
    }

    fn passthrough(self, key: &str) -> Option<Cow<'c, str>> {
        self.items("passthrough").into_iter().find_map(|entry| match items_of(entry)[..] {
            [own, value] if attribute_bytes(own) == Some(key.as_bytes()) => {
                attribute_bytes(value).map(String::from_utf8_lossy)
            }
            _ => None,
        })
    }

    fn outputs(self) -> Vec<Value<'c, 'a>> {
        (0..self.result_count()).map(|index| self.output(index)).collect()
    }

    fn blocks(self) -> Vec<BlockRef<'c, 'a>> {
        let regions = OperationLike::regions(&self);
        regions.flat_map(|region| successors(region.first_block(), BlockLike::next_in_region)).collect()
    }

    fn inputs(self) -> Vec<Value<'c, 'a>> {
        OperationLike::operands(&self).collect()
    }

    fn leading_inputs<const N: usize>(self) -> [Value<'c, 'a>; N] {
        std::array::from_fn(|index| {
            self.operand(index).expect("the operation was verified with this operand")
        })
    }

    fn input_groups(self) -> Vec<Vec<Value<'c, 'a>>> {
        let (mut inputs, sizes) = (self.inputs().into_iter(), self.sizes(OPERAND_GROUPS));
        sizes.into_iter().flatten().map(|size| inputs.by_ref().take(size as usize).collect()).collect()
    }

    fn set_input(self, index: usize, value: Value<'c, 'a>) {
        assert!(index < self.operand_count());
        // SAFETY: both are alive, and the operand exists.
        unsafe { mlirOperationSetOperand(self.to_raw(), index as isize, value.to_raw()) }
    }

    fn entry_block(self) -> Option<BlockRef<'c, 'a>> {
        OperationLike::first_region(&self)?.first_block()
    }

    fn children(self) -> impl Iterator<Item = Self> {
        successors(self.entry_block().and_then(|block| block.first_operation()), OperationLike::next_in_block)
    }

    fn children_backwards(self) -> impl Iterator<Item = Self> {
        let block = self.entry_block();
        // SAFETY: the block is alive, and `next` is null or one of its operations.
        let before =
            move |next| unsafe { Self::from_option_raw(ffi::gputargetPrevious(block?.to_raw(), next)) };
        successors(before(MlirOperation { ptr: std::ptr::null_mut() }), move |next| before(next.to_raw()))
    }

    fn previous(self) -> Option<Self> {
        // SAFETY: the operation is alive, and in this block.
        unsafe { Self::from_option_raw(ffi::gputargetPrevious(self.block()?.to_raw(), self.to_raw())) }
    }

    fn ancestors(self) -> impl Iterator<Item = Self> {
        successors(Some(self), OperationLike::parent_operation)
    }

    fn descendants_with_depth(self) -> Vec<(Self, usize)> {
        let (mut found, mut pending) = (Vec::new(), vec![(self, 0)]);
        while let Some((operation, depth)) = pending.pop() {
            if depth > 0 {
                found.push((operation, depth));
            }
            let first = pending.len();
            for region in OperationLike::regions(&operation) {
                for block in successors(region.first_block(), BlockLike::next_in_region) {
                    let inside = successors(block.first_operation(), OperationLike::next_in_block);
                    pending.extend(inside.map(|child| (child, depth + 1)));
                }
            }
            pending[first..].reverse();
        }
        found
    }

    fn detach(self) -> Operation<'c> {
        // SAFETY: its block gives the operation up, so the result is its only owner.
        unsafe {
            mlirOperationRemoveFromParent(self.to_raw());
            Operation::from_raw(self.to_raw())
        }
    }

    fn deep_copy(self) -> Operation<'c> {
        // SAFETY: the result owns the fresh copy.
        unsafe { Operation::from_raw(mlirOperationClone(self.to_raw())) }
    }

    fn take_region(self) -> Region<'c> {
        let taken = Region::new();
        if let Some(region) = OperationLike::first_region(&self) {
            // SAFETY: both regions are alive.
            unsafe { mlirRegionTakeBody(taken.to_raw(), region.to_raw()) }
        }
        taken
    }

    fn erase(self) {
        drop(self.detach());
    }
}

/// The items of an array attribute. Any other has none.
pub(crate) fn items_of(attribute: Attribute<'_>) -> Vec<Attribute<'_>> {
    let Ok(list) = ArrayAttribute::try_from(attribute) else { return Vec::new() };
    (0..list.len()).filter_map(|index| list.element(index).ok()).collect()
}

/// The contents of a string or a flat symbol reference, which need not be UTF-8.
pub(crate) fn attribute_bytes<'c>(attribute: Attribute<'c>) -> Option<&'c [u8]> {
    // SAFETY: each accessor gets its own kind of attribute, whose bytes the context owns.
    unsafe {
        let text = if attribute.is_string() {
            mlirStringAttrGetValue(attribute.to_raw())
        } else if attribute.is_flat_symbol_ref() {
            mlirFlatSymbolRefAttrGetValue(attribute.to_raw())
        } else {
            return None;
        };
        Some(ffi::slice(text.data.cast(), text.length))
    }
}

/// The value of an integer attribute of at most 64 bits.
pub(crate) fn integer_value(attribute: Attribute) -> Option<i64> {
    use super::TypeExt;
    let narrow = attribute.is_integer() && attribute.r#type().scalar_bits().is_none_or(|bits| bits <= 64);
    // SAFETY: an integer attribute that fits.
    narrow.then(|| unsafe { mlirIntegerAttrGetValueSInt(attribute.to_raw()) })
}

fn constant_attribute<'c>(value: Value<'c, '_>) -> Option<Attribute<'c>> {
    let owner = super::uses::owner_of(value)?;
    matches!(owner.kind(), "llvm.mlir.constant" | "arith.constant" | "index.constant")
        .then(|| owner.get("value"))?
}

/// The value of an integer that a constant operation defines.
pub(crate) fn constant_of(value: Value) -> Option<i64> {
    integer_value(constant_attribute(value)?)
}

/// Whether it is a constant with no bit set.
pub(crate) fn is_zero(value: Value) -> bool {
    let float = || FloatAttribute::try_from(constant_attribute(value)?).ok();
    constant_of(value) == Some(0) || float().is_some_and(|float| float.value().to_bits() == 0)
}

pub(crate) fn replace_uses<'c>(old: Value<'c, '_>, new: Value<'c, '_>) {
    // SAFETY: both values are alive.
    unsafe { mlirValueReplaceAllUsesOfWith(old.to_raw(), new.to_raw()) }
}

pub(crate) fn arguments_of<'c: 'a, 'a>(block: BlockRef<'c, 'a>) -> Vec<Value<'c, 'a>> {
    (0..block.argument_count()).filter_map(|index| block.argument(index).ok()).map(Into::into).collect()
}

/// Wraps the location of a block's argument, or of a result's operation, in one that has a name.
pub(crate) fn name_value<'c>(cx: super::Cx<'c>, value: Value<'c, '_>, name: &str) {
    use mlir_sys::*;
    let raw = value.to_raw();
    // SAFETY: the value is alive and of this context, each setter gets its kind of value, and the name is copied.
    unsafe {
        let location = mlirLocationNameGet(cx.raw(), crate::ffi::string_ref(name), mlirValueGetLocation(raw));
        match mlirValueIsABlockArgument(raw) {
            true => mlirBlockArgumentSetLocation(raw, location),
            false => mlirOperationSetLocation(mlirOpResultGetOwner(raw), location),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_constant_with_no_bit_set_is_a_zero() {
        let context = melior::Context::new();
        context.set_allow_unregistered_dialects(true);
        let values = [("llvm.mlir.constant", "0.0"), ("llvm.mlir.constant", "-0.0"), ("toy.offset", "0.0")];
        let source =
            values.map(|(name, value)| format!("\"{name}\"() {{value = {value} : f32}} : () -> f32\n"));
        let module = melior::ir::Module::parse(&context, &source.concat()).unwrap();
        let zeros: Vec<_> =
            Op::from_like(&module.as_operation()).children().map(|op| is_zero(op.output(0))).collect();
        assert_eq!(zeros, [true, false, false]);
    }
}
