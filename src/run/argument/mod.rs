//! The scalars and buffers that kernels take.

mod compare;
mod npy;
mod number;
mod text;

pub use compare::Difference;
pub(super) use number::encode;

use super::{buffer::Buffer, error::RunError};
use crate::{
    emit::Signedness,
    target::{ElementType, TensorMap},
};

/// A Rust type that an [`Argument`] can hold: the integers of 8 to 64 bits, `f32`, `f64`, and [`half`]'s floats.
pub trait Element: sealed::Typed {}

mod sealed {
    pub trait Typed: bytemuck::Pod {
        const TYPE: super::ElementType;
        const SIGN: super::Signedness;
    }
}

macro_rules! elements {
    ($($rust:ty = $element:ident $sign:ident,)*) => {$(
        impl Element for $rust {}
        impl sealed::Typed for $rust {
            const TYPE: ElementType = ElementType::$element;
            const SIGN: Signedness = Signedness::$sign;
        }
    )*};
}

elements! {
    i8 = I8 Signed, i16 = I16 Signed, i32 = I32 Signed, i64 = I64 Signed,
    u8 = I8 Unsigned, u16 = I16 Unsigned, u32 = I32 Unsigned, u64 = I64 Unsigned,
    half::f16 = F16 Signed, half::bf16 = Bf16 Signed, f32 = F32 Signed, f64 = F64 Signed,
}

/// A scalar, a buffer in row-major order for a pointer or a memref, a null pointer, or a struct's bytes.
/// A launch copies such a buffer to a GPU and back. One that stays there comes from [`Buffer::argument`].
///
/// As text, a scalar is `i32=5` and a buffer is `64xf32=1.5` (filled) or `2x2xf32=1,2,3,4`.
/// `64xf32=random` is [`random`](Self::random) with the seed 0, and `64xf32=random:7` with another. The others are
/// `null`, `same=0`, and `bytes=0100ff7f` in the order of memory. `tensormap:box=8x64:swizzle=128:` before a buffer or
/// `same=0` makes a [tensor map](Self::with_tensor_map) over it, which is printed as that buffer alone.
///
/// ```
/// use gputarget::Argument;
///
/// let matrix: Argument = "2x2xf32=1,2,3,4.5".parse()?;
/// assert_eq!(matrix, Argument::buffer(&[1.0_f32, 2.0, 3.0, 4.5]).with_shape(&[2, 2])?);
/// assert_eq!(matrix.to_string(), "2x2xf32=1,2,3,4.5");
/// # Ok::<(), gputarget::RunError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    kind: Kind,
    element: ElementType,
    /// How integers are printed and saved. Kernels do not see it.
    sign: Signedness,
    shape: Option<Vec<u64>>,
    bytes: Vec<u8>,
    map: Option<Box<TensorMap>>,
    on_device: Option<Buffer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A scalar or a buffer.
    Numbers,
    Null,
    ByValue,
    /// The buffer of the argument that has this index.
    SameAs(usize),
    OnDevice,
}

/// Bytes stand in for the 8-bit floats, which `.npy` and Rust have no type for.
pub(super) fn stands_for(given: ElementType, needed: ElementType) -> bool {
    given == needed || (given == ElementType::I8 && needed.bits() == 8)
}

/// The machine's memory, or what `ulimit -v` allows. The system may grant more, and then kill the process that uses it.
pub(super) fn host_memory_bytes() -> u64 {
    static BYTES: std::sync::OnceLock<u64> = std::sync::OnceLock::new();
    // SAFETY: the calls only fill in the limit.
    *BYTES.get_or_init(|| unsafe {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        libc::getrlimit(libc::RLIMIT_AS, &mut limit);
        let ask = |name| u64::try_from(libc::sysconf(name)).unwrap_or(u64::MAX);
        ask(libc::_SC_PHYS_PAGES).saturating_mul(ask(libc::_SC_PAGESIZE)).min(limit.rlim_cur)
    })
}

/// `None` is more than 2^64 bytes. An error goes on from the memory's name.
pub(super) fn zeroed(length: Option<u64>) -> Result<Vec<u8>, String> {
    let limit = host_memory_bytes();
    let bytes = length
        .filter(|&length| length <= limit)
        .and_then(|length| bytemuck::try_zeroed_vec(length as usize).ok());
    bytes.ok_or_else(|| {
        let length = length.filter(|&length| length < u64::MAX).map_or("over 2^64".into(), |length| length.to_string());
        format!("does not fit in memory: it has {length} bytes, and this process can have {limit} in all; use a smaller one")
    })
}

impl Argument {
    /// One number. An `index` is an `i64`.
    pub fn scalar<T: Element>(value: T) -> Self {
        Self { shape: None, ..Self::buffer(&[value]) }
    }

    /// A buffer of one dimension.
    pub fn buffer<T: Element>(values: &[T]) -> Self {
        let bytes = bytemuck::cast_slice(values).to_vec();
        Self {
            kind: Kind::Numbers,
            element: T::TYPE,
            sign: T::SIGN,
            shape: Some(vec![values.len() as u64]),
            bytes,
            map: None,
            on_device: None,
        }
    }

    /// A pointer to nothing.
    pub fn null() -> Self {
        Self { kind: Kind::Null, ..Self::scalar(0_u64) }
    }

    /// The very buffer of another argument, counted from 0, for a kernel that works in place.
    pub fn same_as(index: usize) -> Self {
        Self { kind: Kind::SameAs(index), ..Self::by_value(&[]) }
    }

    /// The index of the argument that it is the [same as](Self::same_as), if it is.
    pub fn same_as_index(&self) -> Option<usize> {
        if let Kind::SameAs(index) = self.kind { Some(index) } else { None }
    }

    /// A struct, an array or a vector that the kernel takes by value, as it lies in memory with its padding.
    pub fn by_value(bytes: &[u8]) -> Self {
        Self { kind: Kind::ByValue, shape: None, ..Self::buffer(bytes) }
    }

    /// A buffer of zero bytes.
    pub fn zeros(element: ElementType, shape: &[u64]) -> Result<Self, RunError> {
        if element.bits() < 8 && element != ElementType::I1 {
            return Err(RunError::Argument(format!(
                "a buffer cannot hold {element}; pack the elements into i8"
            )));
        }
        if element == ElementType::Tf32 {
            return Err(RunError::Argument("tf32 is held in f32; give a buffer of f32".into()));
        }
        Self::unallocated(element, Signedness::Signed, &[0]).zeros_like(shape)
    }

    fn unallocated(element: ElementType, sign: Signedness, shape: &[u64]) -> Self {
        Self {
            kind: Kind::Numbers,
            element,
            sign,
            shape: Some(shape.to_vec()),
            bytes: Vec::new(),
            map: None,
            on_device: None,
        }
    }

    /// Gives it zeroed memory for its shape.
    fn allocate(&mut self) -> Result<(), RunError> {
        let length = self.length_of(self.shape().unwrap_or_default()).map(|length| length as u64);
        self.bytes =
            zeroed(length).map_err(|why| RunError::Argument(format!("{} {why}", self.describe())))?;
        Ok(())
    }

    /// A buffer of its type with no elements.
    pub(super) fn emptied(&self) -> Self {
        Self::unallocated(self.element, self.sign, &[0])
    }

    pub(super) fn zeros_like(&self, shape: &[u64]) -> Result<Self, RunError> {
        let mut zeros = Self::unallocated(self.element, self.sign, shape);
        zeros.allocate().map(|()| zeros)
    }

    /// The scalar that some bytes start with.
    pub(super) fn of_bytes(element: ElementType, bytes: &[u8]) -> Self {
        let scalar = Self { shape: None, ..Self::unallocated(element, Signedness::Signed, &[]) };
        Self { bytes: bytes[..scalar.element_bytes()].into(), ..scalar }
    }

    pub(super) fn on_device(buffer: Buffer) -> Self {
        Self {
            kind: Kind::OnDevice,
            element: buffer.element(),
            on_device: Some(buffer),
            ..Self::by_value(&[])
        }
    }

    pub(super) fn device_buffer(&self) -> Option<&Buffer> {
        self.on_device.as_ref()
    }

    /// The same elements as a buffer of another shape.
    pub fn with_shape(self, shape: &[u64]) -> Result<Self, RunError> {
        if self.kind == Kind::OnDevice {
            return Err(RunError::Argument(format!(
                "{} takes another shape with `Buffer::view`",
                self.describe()
            )));
        }
        match self.length_of(shape) == Some(self.bytes.len()) {
            true => Ok(Self { kind: Kind::Numbers, shape: Some(shape.to_vec()), ..self }),
            false => Err(RunError::Argument(format!(
                "{} has not as many elements as the shape {shape:?}",
                self.describe()
            ))),
        }
    }

    /// A tensor map over this buffer, or over the one that it is the [same as](Self::same_as). A parameter of 128 bytes
    /// gets the map, and a pointer its address in global memory. The launch checks it by the driver's rules.
    #[doc(alias = "cuTensorMapEncodeTiled")]
    pub fn with_tensor_map(self, map: TensorMap) -> Result<Self, RunError> {
        match self.shape.is_some() || matches!(self.kind, Kind::SameAs(_) | Kind::OnDevice) {
            true => Ok(Self { map: Some(map.into()), ..self }),
            false => Err(RunError::Argument(format!(
                "a tensor map is over a buffer, not over {}",
                self.describe()
            ))),
        }
    }

    pub(super) fn tensor_map(&self) -> Option<&TensorMap> {
        self.map.as_deref()
    }

    /// The type of its elements.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// The sizes of a buffer of the host; `None` for anything else.
    pub fn shape(&self) -> Option<&[u64]> {
        self.shape.as_deref()
    }

    /// Its memory. An `i1` takes a byte. A device's buffer has none here, nor in a `.npy` file, until it is [downloaded](Buffer::download).
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its memory, to be changed.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    /// Its elements. An integer may be read with either sign, and an 8-bit float as a byte.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>, RunError> {
        if let Some(buffer) = &self.on_device {
            return buffer.to_vec();
        }
        match stands_for(T::TYPE, self.element) {
            true => Ok(bytemuck::pod_collect_to_vec(&self.bytes)),
            false => Err(RunError::Argument(format!("{} cannot be read as {}", self.describe(), T::TYPE))),
        }
    }

    pub(super) fn element_bytes(&self) -> usize {
        self.element.bits().div_ceil(8) as usize
    }

    fn length_of(&self, shape: &[u64]) -> Option<usize> {
        shape.iter().try_fold(self.element_bytes(), |bytes, &size| bytes.checked_mul(size.try_into().ok()?))
    }

    pub(super) fn kind(&self) -> Kind {
        self.kind
    }

    pub(super) fn describe(&self) -> String {
        match (self.kind, &self.shape) {
            (Kind::Null, _) => "a null pointer".into(),
            (Kind::SameAs(index), _) => format!("the buffer of argument {index}"),
            (Kind::OnDevice, _) => self.on_device.iter().map(Buffer::describe).collect(),
            (Kind::ByValue, _) => format!("{} bytes", self.bytes.len()),
            (Kind::Numbers, Some(_)) => format!("the buffer {}", self.type_text()),
            (Kind::Numbers, None) => format!("the scalar {}", self.type_text()),
        }
    }
}
