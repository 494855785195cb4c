//! The host's side of ockl's calls to it.
//!
//! A wave pops a packet from a free stack, fills it, pushes it on a ready stack, rings a signal, which sends
//! an interrupt, and spins until the host clears the packet's ready flag. The layouts are those that
//! `__ockl_hostcall_internal` and `__ockl_hsa_signal_add` use.

use super::message;
use crate::sim::{
    code::{access::Space, lanes::Lanes, module::Module, service::Host},
    fault::Stop,
    ops::bits::from_bytes,
};

/// A power of two. Packet 0 stands for the end of a stack.
const PACKETS: u64 = 4096;

// The buffer: its own fields, a signal, the signal's mailbox, the headers and the payloads.
const HEADERS_POINTER: u64 = 0;
const PAYLOADS_POINTER: u64 = 8;
const SIGNAL_POINTER: u64 = 16;
const FREE_STACK: u64 = 24;
const READY_STACK: u64 = 32;
const INDEX_MASK: u64 = 40;
const SIGNAL: u64 = 64;
const MAILBOX_POINTER: u64 = SIGNAL + 16;
const MAILBOX: u64 = 128;
const HEADERS: u64 = 192;
const PAYLOADS: u64 = HEADERS + PACKETS * HEADER_BYTES;

// A header, which begins with the next packet on its stack.
const ACTIVE_LANES: u64 = 8;
const SERVICE: u64 = 16;
const READY_FLAG: u64 = 20;
const HEADER_BYTES: u64 = 24;

/// A lane's part of a payload is a descriptor and seven words.
const SLOT_BYTES: u64 = 64;
const PAYLOAD_BYTES: u64 = 64 * SLOT_BYTES;

const PRINTF_SERVICE: u64 = 2;
const MEMORY_SERVICE: u64 = 3;

/// What the runtime gives ockl's allocator for its books, as zeros.
const HEAP_STATE_BYTES: u64 = 128 << 10;
/// The allocator finds a slab by rounding an address down to this.
const SLAB_ALIGNMENT: u64 = 2 << 20;

/// The address of the module's buffer, which it gets on first use.
pub fn buffer(module: &mut Module) -> Option<u64> {
    if module.hostcall_buffer.is_none() {
        let bytes = PAYLOADS + PACKETS * PAYLOAD_BYTES;
        let buffer = module.add_variable("the hostcall buffer", Space::Global, bytes, 64).ok()?;
        let fields = [
            (HEADERS_POINTER, buffer + HEADERS),
            (PAYLOADS_POINTER, buffer + PAYLOADS),
            (SIGNAL_POINTER, buffer + SIGNAL),
            (FREE_STACK, 1),
            (INDEX_MASK, PACKETS - 1),
            (MAILBOX_POINTER, buffer + MAILBOX),
        ];
        let links = (1..PACKETS - 1).map(|packet| (HEADERS + packet * HEADER_BYTES, packet + 1));
        let mut contents = vec![0; PAYLOADS as usize];
        for (offset, value) in fields.into_iter().chain(links) {
            contents[offset as usize..][..8].copy_from_slice(&value.to_le_bytes());
        }
        module.initialise(buffer, contents);
        module.heap_state =
            Some(module.add_variable("the heap's state", Space::Global, HEAP_STATE_BYTES, 64).ok()?);
        module.hostcall_buffer = Some(buffer);
    }
    module.hostcall_buffer
}

/// Answers every packet that is ready, oldest first.
pub fn serve(host: &mut dyn Host, buffer: u64) -> Result<(), Stop> {
    let header = |packet: u64| buffer + HEADERS + packet * HEADER_BYTES;
    if number(host, header(0) + READY_FLAG, 4)? != 0 {
        let most = PACKETS - 1;
        return Err(Stop::misuse(format!("more than {most} subgroups call the host at once; print less")));
    }
    let (mut ready, mut next) = (Vec::new(), number(host, buffer + READY_STACK, 8)?);
    while next != 0 {
        if ready.len() as u64 == PACKETS {
            return Err(Stop::misuse("the kernel has overwritten the hostcall buffer"));
        }
        ready.push(next % PACKETS);
        next = number(host, header(next % PACKETS), 8)?;
    }
    host.write(buffer + READY_STACK, &[0; 8])?;
    for &packet in ready.iter().rev() {
        let service = number(host, header(packet) + SERVICE, 4)?;
        for lane in Lanes(number(host, header(packet) + ACTIVE_LANES, 8)?) {
            let slot = buffer + PAYLOADS + packet * PAYLOAD_BYTES + lane as u64 * SLOT_BYTES;
            let words: Vec<_> = host.read(slot, SLOT_BYTES)?.chunks(8).map(from_bytes).collect();
            let answer = match (service, words[0]) {
                (PRINTF_SERVICE, descriptor) => {
                    let length = (descriptor >> message::LENGTH_SHIFT & 7) as usize;
                    message::receive(host, lane, descriptor, &words[1..=length])?
                }
                (MEMORY_SERVICE, 0) => host.allocate_aligned(words[1], SLAB_ALIGNMENT),
                (MEMORY_SERVICE, address) => host.free(address).map(|()| 0)?,
                _ => {
                    return Err(Stop::misuse(format!(
                        "the simulator does not know the host's service {service}"
                    )));
                }
            };
            host.write(slot, &answer.to_le_bytes())?;
        }
        host.write(header(packet) + READY_FLAG, &[0; 4])?;
    }
    Ok(())
}

fn number(host: &mut dyn Host, address: u64, bytes: u64) -> Result<u64, Stop> {
    host.read(address, bytes).map(from_bytes)
}
