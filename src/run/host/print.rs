//! `vector.print` and the `printMemref` functions, in the forms that MLIR's tests expect.

use super::{
    descriptor::{Head, MemRef, Unranked},
    mgpu::{Symbol, symbols},
    state::serve,
};
use crate::target::join;
use half::{bf16, f16};
use std::ffi::{CStr, c_char};

/// A number as C++ streams print it.
trait Shown: Copy {
    /// What a function's name ends in.
    const SUFFIX: &str;

    fn text(self) -> Vec<u8>;
}

macro_rules! shown {
    ($($type:ty = $suffix:literal, |$value:ident| $text:expr;)*) => {
        $(impl Shown for $type {
            const SUFFIX: &str = $suffix;

            fn text(self) -> Vec<u8> {
                let $value = self;
                $text.into()
            }
        })*

        fn of_memrefs() -> Vec<Symbol> {
            [$(of_memref::<$type>()),*].concat()
        }
    };
}

shown! {
    u8 = "I8", |byte| [byte];
    i16 = "I16", |number| number.to_string();
    i32 = "I32", |number| number.to_string();
    i64 = "I64", |number| number.to_string();
    u64 = "Ind", |number| number.to_string();
    f16 = "F16", |number| general(number.into());
    bf16 = "BF16", |number| general(number.into());
    f32 = "F32", |number| general(number.into());
    f64 = "F64", |number| general(number);
    [f32; 2] = "C32", |parts| format!("({},{})", general(parts[0].into()), general(parts[1].into()));
    [f64; 2] = "C64", |parts| format!("({},{})", general(parts[0]), general(parts[1]));
}

/// C's `%g`.
fn general(number: f64) -> String {
    let mut text = [0_u8; 32];
    // SAFETY: the call is told the size of the array, and gets a double.
    let length = unsafe { libc::snprintf(text.as_mut_ptr().cast(), text.len(), c"%g".as_ptr(), number) };
    String::from_utf8_lossy(&text[..length as usize]).into()
}

pub fn symbols() -> Vec<Symbol> {
    let scalars = symbols![
        "printI64" => scalar::<i64>,
        "printU64" => scalar::<u64>,
        "printF32" => scalar::<f32>,
        "printF64" => scalar::<f64>,
        "printF16" => half,
        "printBF16" => brain_half,
        "printString" => string,
        "printOpen" => mark::<0>,
        "printClose" => mark::<1>,
        "printComma" => mark::<2>,
        "printNewline" => mark::<3>,
    ];
    [scalars, of_memrefs()].concat()
}

fn of_memref<T: Shown>() -> Vec<Symbol> {
    let suffix = T::SUFFIX;
    symbols![
        format!("printMemref{suffix}") => unranked::<T>,
        format!("_mlir_ciface_printMemref{suffix}") => unranked_by_address::<T>,
        format!("_mlir_ciface_printMemrefShape{suffix}") => shape,
        format!("_mlir_ciface_printMemref0d{suffix}") => ranked::<T, 0>,
        format!("_mlir_ciface_printMemref1d{suffix}") => ranked::<T, 1>,
        format!("_mlir_ciface_printMemref2d{suffix}") => ranked::<T, 2>,
        format!("_mlir_ciface_printMemref3d{suffix}") => ranked::<T, 3>,
        format!("_mlir_ciface_printMemref4d{suffix}") => ranked::<T, 4>,
    ]
}

extern "C" fn scalar<T: Shown>(number: T) {
    serve(|state| state.print(&number.text()))
}

extern "C" fn half(bits: u16) {
    scalar(f16::from_bits(bits))
}

extern "C" fn brain_half(bits: u16) {
    scalar(bf16::from_bits(bits))
}

unsafe extern "C" fn string(text: *const c_char) {
    // SAFETY: it ends in a zero.
    serve(|state| state.print(unsafe { CStr::from_ptr(text) }.to_bytes()))
}

extern "C" fn mark<const INDEX: usize>() {
    serve(|state| state.print(["( ", " )", ", ", "\n"][INDEX].as_bytes()))
}

unsafe extern "C" fn unranked<T: Shown>(rank: i64, ranked: *const Head) {
    // SAFETY: it passes its memref.
    unsafe { memref::<T>("Unranked Memref", Unranked { rank, ranked }) }
}

unsafe extern "C" fn unranked_by_address<T: Shown>(descriptor: *const Unranked) {
    // SAFETY: it passes its memref.
    unsafe { memref::<T>("Unranked Memref", *descriptor) }
}

unsafe extern "C" fn ranked<T: Shown, const RANK: i64>(ranked: *const Head) {
    // SAFETY: it passes its memref.
    unsafe { memref::<T>("Memref", Unranked { rank: RANK, ranked }) }
}

unsafe extern "C" fn shape(descriptor: *const Unranked) {
    serve(|state| {
        // SAFETY: it passes its memref.
        let memref = unsafe { (*descriptor).read(1) };
        state.print(format!("Unranked Memref {}\n", heading(&memref)).as_bytes())
    })
}

fn heading(MemRef { base, offset, elements }: &MemRef) -> String {
    let (rank, sizes, strides) =
        (elements.shape.len(), join(&elements.shape, ", "), join(&elements.strides, ", "));
    format!("base@ = {base:#x} rank = {rank} offset = {offset} sizes = [{sizes}] strides = [{strides}]")
}

/// # Safety
/// The descriptor must be a memref of such elements.
unsafe fn memref<T: Shown>(kind: &str, descriptor: Unranked) {
    serve(|state| {
        // SAFETY: the caller's promise.
        let memref = unsafe { descriptor.read(size_of::<T>() as u64) };
        state.ledger.check_on_host("printing", memref.elements.span())?;
        let mut text = format!("{kind} {} data = \n", heading(&memref)).into_bytes();
        // SAFETY: as above.
        let mut elements = memref
            .elements
            .addresses()
            .map(|address| unsafe { (address as *const T).read_unaligned() }.text());
        let shape = Some(&memref.elements.shape[..]).filter(|shape| !shape.is_empty()).unwrap_or(&[1]);
        nest(&mut text, shape, 0, &mut elements);
        text.push(b'\n');
        state.print(&text)
    })
}

fn nest(text: &mut Vec<u8>, shape: &[u64], depth: usize, elements: &mut impl Iterator<Item = Vec<u8>>) {
    let Some(&size) = shape.get(depth) else { return text.extend(elements.next().unwrap_or_default()) };
    let separator = format!(", {}{}", if depth + 1 < shape.len() { "\n" } else { "" }, " ".repeat(depth + 1));
    text.push(b'[');
    for index in 0..size {
        text.extend(separator.bytes().filter(|_| index > 0));
        nest(text, shape, depth + 1, elements);
    }
    text.push(b']');
}
