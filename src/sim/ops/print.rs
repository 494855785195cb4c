//! `printf`'s formatting.

use crate::{
    emit::format::{self, Class, Conversion, Piece},
    llvm::c_string,
    sim::{code::service::Host, fault::Stop},
};

/// The widest that a conversion is padded to.
const MOST_BYTES: usize = 4096;

/// The string that ends in a zero byte.
pub fn text_at(host: &mut dyn Host, address: u64) -> Result<String, Stop> {
    let mut text = Vec::new();
    while let &[byte @ 1..=255] = host.read(address.wrapping_add(text.len() as u64), 1)? {
        text.push(byte);
    }
    Ok(String::from_utf8_lossy(&text).into())
}

/// Where a `printf` finds its arguments, one after another. `None` says that there are no more.
pub trait Arguments {
    /// A number of 4 or 8 bytes.
    fn number(&mut self, bytes: u64) -> Result<Option<u64>, Stop>;

    fn text(&mut self) -> Result<Option<String>, Stop>;
}

pub fn render(format: &str, arguments: &mut dyn Arguments) -> Result<String, Stop> {
    let (mut text, mut rest) = (String::new(), format);
    while let Some(start) = rest.find('%') {
        let is_inner = |c: char| c.is_ascii_digit() || "-+ #.*hlzjt".contains(c);
        let mut after = rest[start + 1..].trim_start_matches(is_inner).chars();
        after.next();
        text += &rest[..start];
        text += &render_one(&rest[start..rest.len() - after.as_str().len()], arguments)?;
        rest = after.as_str();
    }
    Ok(text + rest)
}

/// C has more forms than the portable ones, to which this reduces them.
fn render_one(written: &str, arguments: &mut dyn Arguments) -> Result<String, Stop> {
    let missing = || Stop::misuse(format!("printf has no argument for `{written}`"));
    let unknown = || Stop::misuse(format!("the simulator does not know printf's `{written}`"));
    let mut plain = written.replace(['z', 'j', 't'], "l").replace("hh", "h");
    while let Some(star) = plain.find('*') {
        let number = arguments.number(4)?.ok_or_else(missing)? as i32;
        match plain[..star].ends_with('.') && number < 0 {
            true => plain.replace_range(star - 1..=star, ""),
            false => plain.replace_range(star..=star, &number.to_string()),
        }
    }
    if let Some(sizes) = plain[1..].strip_suffix('s') {
        let unflagged = sizes.trim_start_matches(['-', '0']);
        let (width, most) = unflagged.split_once('.').unwrap_or((unflagged, "4294967295"));
        let [width, most] =
            [width, most].map(|digits| format!("0{digits}").parse::<usize>().map_err(|_| unknown()));
        let mut text = arguments.text()?.ok_or_else(missing)?;
        text.truncate(text.floor_char_boundary(most?));
        let padding = " ".repeat(width?.min(MOST_BYTES).saturating_sub(text.len()));
        return Ok(if sizes.contains('-') { text + &padding } else { padding + &text });
    }
    let pieces = format::parse(&plain).map_err(|_| unknown())?;
    let Some(conversion) = pieces.iter().find_map(Piece::conversion) else { return Ok("%".into()) };
    let is_long = conversion.long || matches!(conversion.class, Class::Float | Class::Pointer);
    let bits = arguments.number(if is_long { 8 } else { 4 })?.ok_or_else(missing)?;
    Ok(match conversion.class {
        Class::Signed if written.contains("hh") => convert(conversion, bits as i8 as u64),
        Class::Unsigned if written.contains("hh") => convert(conversion, bits & 0xff),
        _ => convert(conversion, bits),
    })
}

fn convert(conversion: &Conversion, bits: u64) -> String {
    let (format, mut buffer) = (c_string(conversion.text), [0_u8; MOST_BYTES]);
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
