//! A barrier object in 8 bytes of shared memory. NVIDIA keeps its bits secret, so these are the simulator's own.

use crate::sim::fault::Stop;

/// Of arrivals, and of bytes in flight.
pub const MAX_COUNT: u64 = (1 << 20) - 1;
/// In the top two bits, which neither zeros nor memory that was never written have.
const VALID: u64 = 1;

#[derive(Clone, Copy)]
pub struct Mbarrier {
    /// The parity of the current phase.
    pub phase: u64,
    /// The arrivals that the current phase still needs.
    pub pending: u64,
    /// The arrivals that the next phase needs.
    expected: u64,
    /// The bytes of asynchronous work that the current phase still needs.
    pub bytes: i64,
}

impl Mbarrier {
    pub fn new(count: u64) -> Result<Self, Stop> {
        match count {
            1..=MAX_COUNT => Ok(Self { phase: 0, pending: count, expected: count, bytes: 0 }),
            _ => Err(Stop::misuse(format!("an mbarrier counts from 1 to {MAX_COUNT} arrivals, not {count}"))),
        }
    }

    pub fn decode(bits: u64) -> Result<Self, Stop> {
        if bits >> 62 != VALID {
            return Err(Stop::misuse("this is no mbarrier or state of one; `mbarrier.init` must come first"));
        }
        let bytes = (bits << 3).cast_signed() >> 43;
        Ok(Self { phase: bits >> 61 & 1, pending: bits & MAX_COUNT, expected: bits >> 20 & MAX_COUNT, bytes })
    }

    pub fn encode(self) -> u64 {
        VALID << 62
            | self.phase << 61
            | self.bytes.cast_unsigned() << 43 >> 3
            | self.expected << 20
            | self.pending
    }

    /// Changes the object that `bits` holds.
    pub fn update(bits: &mut u64, change: impl FnOnce(Self) -> Result<Self, Stop>) -> Result<(), Stop> {
        *bits = change(Self::decode(*bits)?)?.encode();
        Ok(())
    }

    pub fn arrive(self, count: u64) -> Result<Self, Stop> {
        match self.pending.checked_sub(count).filter(|_| count > 0) {
            Some(pending) => Ok(Self { pending, ..self }.advance()),
            None => {
                Err(Stop::misuse(format!("{count} arrive at an mbarrier that waits for {}", self.pending)))
            }
        }
    }

    /// Later phases need fewer arrivals.
    pub fn drop_out(self, count: u64) -> Result<Self, Stop> {
        match self.expected.checked_sub(count) {
            Some(expected) => Ok(Self { expected, ..self }),
            None => {
                Err(Stop::misuse(format!("{count} drop out of an mbarrier that expects {}", self.expected)))
            }
        }
    }

    pub fn expect_one_more(self) -> Result<Self, Stop> {
        match self.pending {
            MAX_COUNT => Err(Stop::misuse(format!("an mbarrier waits for {MAX_COUNT} arrivals at most"))),
            pending => Ok(Self { pending: pending + 1, ..self }),
        }
    }

    /// Bytes that have landed count as negative.
    pub fn expect_bytes(self, more: i64) -> Result<Self, Stop> {
        match self.bytes.saturating_add(more) {
            bytes if bytes.unsigned_abs() <= MAX_COUNT => Ok(Self { bytes, ..self }.advance()),
            bytes => Err(Stop::misuse(format!("an mbarrier counts {MAX_COUNT} bytes at most, not {bytes}"))),
        }
    }

    fn advance(self) -> Self {
        match (self.pending, self.bytes) {
            (0, 0) => Self { phase: self.phase ^ 1, pending: self.expected, ..self },
            _ => self,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phase_needs_its_arrivals_and_its_bytes_in_either_order() -> Result<(), Stop> {
        let stored = |barrier: Mbarrier| Mbarrier::decode(barrier.encode());
        // The bytes land before they are expected.
        let early = stored(Mbarrier::new(MAX_COUNT)?.expect_bytes(-16)?.arrive(MAX_COUNT)?)?;
        assert_eq!((early.phase, early.pending, early.bytes), (0, 0, -16));
        let next = stored(early.expect_bytes(16)?)?;
        assert_eq!((next.phase, next.pending, next.bytes), (1, MAX_COUNT, 0));
        assert!(
            early.arrive(1).is_err() && Mbarrier::decode(0).is_err() && Mbarrier::decode(u64::MAX).is_err()
        );
        Ok(())
    }
}
