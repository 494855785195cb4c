//! Getting memory from the system a page at a time slows a small compile. Only glibc is tuned.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
const STEP: usize = 16 << 20;

/// Call it before any other thread runs.
pub fn grow_in_large_steps() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: no other thread allocates yet.
    unsafe {
        libc::mallopt(libc::M_TOP_PAD, STEP as libc::c_int)
    };
}

/// For the first step of this thread's heap.
pub fn prefer_huge_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        const HUGE_PAGE: usize = 2 << 20;
        // The heap has begun in small pages. This block, which is never touched, moves it on to the next huge one.
        let block = Vec::<u8>::with_capacity(HUGE_PAGE).leak().as_mut_ptr();
        // SAFETY: the advice changes no contents, and is refused for addresses that are not mapped.
        unsafe {
            libc::madvise(
                block.map_addr(|it| it.next_multiple_of(HUGE_PAGE)).cast(),
                STEP - 2 * HUGE_PAGE,
                libc::MADV_HUGEPAGE,
            )
        };
    }
}
