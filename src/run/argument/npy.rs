//! NumPy's `.npy` files.

use super::{Argument, Kind};
use crate::{
    emit::Signedness::{self, *},
    run::error::RunError,
    sim::ops::bits::from_bytes,
    target::ElementType::{self, *},
};
use npyz::{DType, NpyHeader, WriteOptions, WriterBuilder};
use std::io::{self, Write};

/// NumPy has no bf16 and no 8-bit float; `ml_dtypes` saves them as raw bytes.
const TYPES: [(&str, ElementType, Signedness); 14] = [
    ("b1", I1, Signed),
    ("i1", I8, Signed),
    ("i2", I16, Signed),
    ("i4", I32, Signed),
    ("i8", I64, Signed),
    ("u1", I8, Unsigned),
    ("u2", I16, Unsigned),
    ("u4", I32, Unsigned),
    ("u8", I64, Unsigned),
    ("f2", F16, Signed),
    ("f4", F32, Signed),
    ("f8", F64, Signed),
    ("V2", Bf16, Signed),
    ("V1", I8, Unsigned),
];

/// The header's reader multiplies the sizes without a check, and takes exponential time on nested brackets.
fn check_header(file: &[u8]) -> Result<(), &'static str> {
    let length_bytes = if file.get(6) == Some(&1) { 2 } else { 4 };
    let (length, rest) =
        file.get(8..).and_then(|rest| rest.split_at_checked(length_bytes)).unwrap_or_default();
    let header = rest.get(..from_bytes(length) as usize).ok_or("its header is cut short")?;
    if header.iter().filter(|byte| b"{[(".contains(byte)).count() > 4 {
        return Err("its elements are records");
    }
    let mut numbers = header
        .split(|byte| !byte.is_ascii_digit())
        .filter_map(|digits| str::from_utf8(digits).ok()?.parse().ok());
    numbers
        .try_fold(1_u64, |all, size: u64| all.checked_mul(size.max(1)))
        .map(drop)
        .ok_or("its shape is too large")
}

impl Argument {
    /// The buffer in the contents of a `.npy` file, of either byte order, in C or Fortran order.
    pub fn from_npy(mut file: &[u8]) -> Result<Self, RunError> {
        let refuse = |problem: String| {
            RunError::Argument(format!("{problem}; save an array of numbers with `numpy.save`"))
        };
        if file.starts_with(b"\x93NUMPY") {
            check_header(file).map_err(|problem| refuse(problem.into()))?;
        }
        let header = NpyHeader::from_reader(&mut file)
            .map_err(|error| refuse(format!("it is no .npy file ({error})")))?;
        let descriptor = header.dtype().descr();
        let (order, code) = descriptor.trim_matches('\'').split_at_checked(1).unwrap_or_default();
        let known = TYPES.iter().find(|(name, ..)| *name == code);
        let &(_, element, sign) = known.ok_or_else(|| refuse(format!("its elements are {descriptor}")))?;
        let shape = header.shape();
        let mut array = Self::unallocated(element, sign, shape);
        if array.length_of(shape) != Some(file.len()) {
            return Err(refuse(format!("its {} bytes of data do not make {}", file.len(), array.describe())));
        }
        array.allocate()?;
        let width = array.element_bytes();
        for (index, element) in (0..).zip(array.bytes.chunks_exact_mut(width)) {
            let sizes = shape.iter().zip(header.strides()).rev();
            let (stored, _) =
                sizes.fold((0, index), |(at, rest), (size, stride)| (at + rest % size * stride, rest / size));
            element.copy_from_slice(&file[stored as usize * width..][..width]);
            if order == ">" {
                element.reverse();
            }
        }
        Ok(array)
    }

    /// The contents of a `.npy` file. A scalar has no dimensions.
    pub fn to_npy(&self) -> Vec<u8> {
        [&self.npy_header()[..], &self.bytes].concat()
    }

    /// Writes a `.npy` file, with no copy of the buffer.
    pub fn write_npy(&self, mut file: impl Write) -> io::Result<()> {
        file.write_all(&self.npy_header())?;
        file.write_all(&self.bytes)
    }

    fn npy_header(&self) -> Vec<u8> {
        let code = TYPES
            .iter()
            .find(|&&(_, element, sign)| (element, sign) == (self.element, self.sign))
            .map_or("V1", |found| found.0);
        let order = if self.element_bytes() == 1 || code == "V2" { '|' } else { '<' };
        let r#type = DType::Plain(format!("{order}{code}").parse().expect("the table holds NumPy's codes"));
        let length = [self.bytes.len() as u64];
        let shape = if matches!(self.kind, Kind::ByValue | Kind::SameAs(_) | Kind::OnDevice) {
            &length
        } else {
            self.shape().unwrap_or_default()
        };
        let options = WriteOptions::new_header_only().dtype(r#type).shape(shape);
        options.writer(Vec::new()).write_header_only().expect("writing to memory cannot fail")
    }
}
