//! `printf`'s formatting.

use crate::{
    emit::format::{self, Class, Conversion, Piece},
    llvm::c_string,
    sim::{code::service::Host, fault::Stop},
};

/// The string that ends in a zero byte.
pub fn text_at(host: &mut dyn Host, address: u64) -> Result<String, Stop> {
    let mut text = Vec::new();
    while let &[byte @ 1..=255] = host.read(address.wrapping_add(text.len() as u64), 1)? {
        text.push(byte);
    }
    Ok(String::from_utf8_lossy(&text).into())
}

/// `argument` gives the text of each conversion in turn, usually by [`convert`].
pub fn render(
    format: &str,
    mut argument: impl FnMut(&Conversion) -> Result<String, Stop>,
) -> Result<String, Stop> {
    let pieces = format::parse(format)
        .map_err(|found| Stop::misuse(format!("the simulator does not know printf's `{found}`")))?;
    let piece = |piece: &Piece| match piece {
        Piece::Text(text) => Ok((*text).to_owned()),
        Piece::Conversion(conversion) => argument(conversion),
    };
    pieces.iter().map(piece).collect()
}

pub fn convert(conversion: &Conversion, bits: u64) -> String {
    let (format, mut buffer) = (c_string(conversion.text), [0_u8; 4096]);
    let (text, size) = (buffer.as_mut_ptr().cast(), buffer.len());
    // SAFETY: the format is one checked conversion, the argument has its type, and the output is cut to the buffer.
    let length = unsafe {
        match conversion.class {
            Class::Float => libc::snprintf(text, size, format.as_ptr(), f64::from_bits(bits)),
            Class::Pointer => libc::snprintf(text, size, format.as_ptr(), bits as usize),
            _ if conversion.long => libc::snprintf(text, size, format.as_ptr(), bits),
            _ => libc::snprintf(text, size, format.as_ptr(), bits as u32),
        }
    };
    String::from_utf8_lossy(&buffer[..usize::try_from(length).unwrap_or(0).min(size - 1)]).into()
}
