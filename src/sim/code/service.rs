//! What a driver or a runtime does for a kernel: printing, assertions and the heap.

use crate::sim::fault::Stop;

/// Runs in each active lane in turn, from its inputs to its outputs.
pub type Service = Box<dyn Fn(&mut dyn Host, &[u64], &mut [u64]) -> Result<(), Stop> + Send + Sync>;

/// The machine, as one thread's [`Service`] sees it. Addresses are generic.
pub trait Host {
    fn read(&mut self, address: u64, length: u64) -> Result<&[u8], Stop>;

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Stop>;

    fn print(&mut self, text: &str) -> Result<(), Stop>;

    /// A message to standard error. If the subgroup then traps, its first one is a failed assertion.
    fn print_error(&mut self, text: &str);

    /// Global memory that lasts until it is freed, or null if the heap is full.
    fn allocate(&mut self, bytes: u64) -> u64;

    /// The same, at a multiple of a power of two.
    fn allocate_aligned(&mut self, bytes: u64, alignment: u64) -> u64;

    fn free(&mut self, address: u64) -> Result<(), Stop>;

    /// The subgroup's [float mode](crate::sim::ops::float_mode), which starts as zero.
    fn float_mode(&mut self) -> &mut u64;

    /// A number that no other thread of the launch has.
    fn thread(&self) -> u64;

    /// Adds to a message that takes several calls to send.
    fn append(&mut self, message: u64, words: &[u64]) -> Result<(), Stop>;

    /// All the words of such a message, which is then forgotten.
    fn take(&mut self, message: u64) -> Vec<u64>;
}
