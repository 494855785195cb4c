
#[test]
fn an_fma_that_is_called_by_name_rounds_once_too() {
    let source = |fma: &str| {
        let body = format!("%i = gpu.thread_id x\n%x = memref.load %m[%i] : memref<?xbf16>\n%y = {fma} : (bf16, bf16, bf16) -> bf16\nmemref.store %y, %m[%i] : memref<?xbf16>");
        compile(&gpu_kernel("%m: memref<?xbf16>", &body), "sm_70", Format::Assembly).unwrap()
    };
    assert_eq!(source(r#"llvm.call_intrinsic "llvm.fma"(%x, %x, %x)"#).text(), source("llvm.intr.fma(%x, %x, %x)").text());
}
