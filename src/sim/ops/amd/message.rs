//! The messages in which ockl sends a `printf` to the host, in pieces of a few words.
//!
//! A whole message is a word that names the stream, the format, and then the arguments. Strings are
//! in the message itself, and each ends in a zero byte and is padded to whole words.

use crate::sim::{
    code::service::Host,
    fault::Stop,
    ops::print::{Arguments, render},
};

// The fields of the descriptor that goes with each piece.
pub const BEGIN: u64 = 1;
pub const END: u64 = 2;
pub const LENGTH_SHIFT: u32 = 5;
const NUMBER_SHIFT: u32 = 8;

/// The bit of a message's first word that asks for standard error.
pub const TO_STDERR: u64 = 1;

/// Takes one piece, and gives the descriptor for the next, or else the number of bytes printed.
/// `lane` tells apart the messages that one thread hands in for others.
pub fn receive(host: &mut dyn Host, lane: usize, descriptor: u64, words: &[u64]) -> Result<u64, Stop> {
    let mut message = descriptor >> NUMBER_SHIFT;
    if descriptor & BEGIN != 0 {
        message = (host.thread() << 6 | lane as u64) & u64::MAX >> NUMBER_SHIFT;
        host.take(message);
    }
    host.append(message, words)?;
    if descriptor & END == 0 {
        return Ok(message << NUMBER_SHIFT);
    }
    let mut words = Words(host.take(message).into_iter());
    let (stream, format) = (words.number(8)?, words.text()?);
    let (Some(stream), Some(format)) = (stream, format) else {
        return Err(Stop::misuse("a message to the host ends before its format does"));
    };
    let text = render(&format, &mut words)?;
    match stream & TO_STDERR {
        0 => host.print(&text)?,
        _ => host.print_error(&text),
    }
    Ok(text.len() as u64)
}

struct Words(std::vec::IntoIter<u64>);

impl Arguments for Words {
    fn number(&mut self, _: u64) -> Result<Option<u64>, Stop> {
        Ok(self.0.next())
    }

    fn text(&mut self) -> Result<Option<String>, Stop> {
        let mut text = Vec::new();
        for bytes in self.0.by_ref().map(u64::to_le_bytes) {
            text.extend(bytes.iter().take_while(|&&byte| byte != 0));
            if bytes.contains(&0) {
                return Ok(Some(String::from_utf8_lossy(&text).into()));
            }
        }
        // Triton sends no zero byte, and a text of whole words gets none as padding.
        Ok((!text.is_empty()).then(|| String::from_utf8_lossy(&text).into()))
    }
}
