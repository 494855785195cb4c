//! The quick way for a load or a store whose lanes all stay in one array: it is looked up once.

use super::{memory::Request, region::Bytes, turn::Turn};
use crate::sim::code::{
    access::{PRIVATE_ADDRESSES, Space},
    lanes::Lanes,
    note::Provenance,
};

impl Turn<'_, '_> {
    /// The array's address and its bytes, if every lane's access is right. With `None` the lanes must go one by one,
    /// which also finds the one to blame.
    #[inline(always)]
    pub fn span(
        &mut self,
        lanes: Lanes,
        [addresses, origins]: [&[u64]; 2],
        request: &Request,
    ) -> Option<(u64, Bytes<'_>)> {
        let first = addresses[lanes.first()];
        // Each lane has its own bytes at a private address.
        if PRIVATE_ADDRESSES.contains(&first) || Space::of_generic(first) == Space::Private {
            return None;
        }
        let region = self.memory(lanes.first()).around(request, first)?;
        let (start, size, bytes) = (region.address, region.size(), region.bytes);
        let (outside, all_bits) =
            survey(lanes, [addresses, origins], start, [size.checked_sub(request.length)?, size]);
        (outside >> 63 == 0 && all_bits & request.alignment.wrapping_sub(1) == 0).then_some((start, bytes))
    }
}

/// The top bit of the first result is set if an address or an origin is before `start`, or beyond its limit from there.
/// The second has the bits of all addresses. This needs no comparison, so it is vectorised.
#[inline(always)]
fn survey(lanes: Lanes, pointers: [&[u64]; 2], start: u64, limits: [u64; 2]) -> (u64, u64) {
    let ([addresses, origins], [last, end], mut outside, mut all_bits) = (pointers, limits, 0, 0);
    let mut check = |address: u64, origin: u64| {
        let (offset, base) = (address.wrapping_sub(start), Provenance::strip(origin).wrapping_sub(start));
        outside |= offset | last.wrapping_sub(offset) | base | end.wrapping_sub(base);
        all_bits |= address;
    };
    match lanes.as_count() {
        Some(count) => {
            for (&address, &origin) in addresses[..count].iter().zip(origins) {
                check(address, origin)
            }
        }
        None => {
            for lane in lanes {
                check(addresses[lane], origins[lane])
            }
        }
    }
    (outside, all_bits)
}

/// What each lane reaches of an array that starts at an address.
#[inline(always)]
pub fn parts(
    lanes: Lanes,
    addresses: &[u64],
    start: u64,
    length: u64,
) -> impl Iterator<Item = std::ops::Range<usize>> {
    lanes.map(move |lane| (addresses[lane] - start) as usize..(addresses[lane] - start + length) as usize)
}
