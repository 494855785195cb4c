//! NVIDIA's `vprintf` and `__assertfail`, and AMD's messages to the host.

use super::{
    Stop,
    schedule::Grid,
    site::{Direction, Operands, Print},
};
use crate::{
    FaultKind,
    emit::format::{self, Class, Conversion, Piece},
    llvm::c_string,
    run::number,
};

const MAX_PRINTED_BYTES: usize = 256 << 20;

/// The message that an AMD thread is sending.
#[derive(Default)]
pub struct Message {
    is_error: bool,
    format: Option<String>,
    arguments: Vec<u64>,
    /// The last whole message to standard error.
    pub error: Option<String>,
}

impl Grid<'_> {
    pub fn print(&mut self, thread: usize, print: Print, own: Operands) -> Result<(), Stop> {
        let is_last = match print {
            Print::Vprintf => {
                let (format, mut address) = (self.text_at(thread, own.u64(0))?, own.u64(1));
                let text = render(&format, |conversion| {
                    let bytes: u64 =
                        if conversion.long || matches!(conversion.class, Class::Float | Class::Pointer) {
                            8
                        } else {
                            4
                        };
                    address = address.div_ceil(bytes).wrapping_add(1).wrapping_mul(bytes);
                    Ok(number::from_bytes(self.bytes(
                        thread,
                        address.wrapping_sub(bytes),
                        bytes as usize,
                        Direction::Read,
                    )?) as u64)
                })?;
                return self.write(&text);
            }
            Print::AssertFail => {
                let [condition, file, function] = [0, 1, 3].map(|index| self.text_at(thread, own.u64(index)));
                return Err(Stop(
                    FaultKind::Assertion,
                    format!("{}:{}: {}: Assertion `{}` failed.", file?, own.u32(2), function?, condition?),
                ));
            }
            Print::Begin | Print::BeginError => {
                self.threads[thread].message =
                    Message { is_error: print == Print::BeginError, ..Message::default() };
                false
            }
            Print::AppendText => {
                let bytes = self.bytes(thread, own.u64(1), own.u64(2) as usize, Direction::Read)?;
                let text = String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned();
                self.threads[thread].message.format.get_or_insert(text);
                own.flag(3)
            }
            Print::AppendArguments => {
                self.threads[thread]
                    .message
                    .arguments
                    .extend((2..9).take(own.u32(1) as usize).map(|index| own.u64(index)));
                own.flag(9)
            }
        };
        if !is_last {
            return Ok(());
        }
        let Message { is_error, format, arguments, .. } = std::mem::take(&mut self.threads[thread].message);
        let mut arguments = arguments.into_iter();
        let missing = |conversion: &Conversion| {
            Stop(FaultKind::Misuse, format!("printf has no argument for `{}`", conversion.text))
        };
        let text = render(&format.unwrap_or_default(), |conversion| {
            arguments.next().ok_or_else(|| missing(conversion))
        })?;
        if !is_error {
            return self.write(&text);
        }
        self.threads[thread].message.error = Some(text);
        Ok(())
    }

    fn write(&mut self, text: &str) -> Result<(), Stop> {
        self.printed.push_str(text);
        match self.printed.len() <= MAX_PRINTED_BYTES {
            true => Ok(()),
            false => Err(Stop(
                FaultKind::Misuse,
                format!("the kernel printed more than {} MiB; print less", MAX_PRINTED_BYTES >> 20),
            )),
        }
    }

    fn text_at(&mut self, thread: usize, address: u64) -> Result<String, Stop> {
        let mut text = Vec::new();
        while let &mut [byte @ 1..=255] =
            self.bytes(thread, address + text.len() as u64, 1, Direction::Read)?
        {
            text.push(byte);
        }
        Ok(String::from_utf8_lossy(&text).into())
    }
}

fn render(format: &str, mut argument: impl FnMut(&Conversion) -> Result<u64, Stop>) -> Result<String, Stop> {
    let pieces = format::parse(format).map_err(|found| {
        Stop(FaultKind::Misuse, format!("the simulator does not know printf's `{found}`"))
    })?;
    let piece = |piece: &Piece| match piece {
        Piece::Text(text) => Ok((*text).to_owned()),
        Piece::Conversion(conversion) => argument(conversion).map(|bits| convert(conversion, bits)),
    };
    pieces.iter().map(piece).collect()
}

fn convert(conversion: &Conversion, bits: u64) -> String {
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
