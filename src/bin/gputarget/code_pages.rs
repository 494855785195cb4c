//! A compile touches LLVM's code all over, and mapping that in small pages slows a small one.

#[used]
#[unsafe(link_section = ".preinit_array")]
static BEFORE_LLVMS_CONSTRUCTORS: extern "C" fn() = prefer_huge_pages;

/// It holds for the parts of the file that the system has not cached yet, where the file system can follow it.
extern "C" fn prefer_huge_pages() {
    // The linker defines them, around the constants and the code.
    unsafe extern "C" {
        static __executable_start: u8;
        static etext: u8;
    }
    let (start, end) = (&raw const __executable_start, &raw const etext);
    // SAFETY: the advice changes no contents, and passes over addresses that are not mapped.
    unsafe { libc::madvise(start.cast_mut().cast(), end.addr() - start.addr(), libc::MADV_HUGEPAGE) };
}
