gpu.module @kernels {
  gpu.func @product(%a: memref<256x256xf32>, %b: memref<256x256xf32>, %c: memref<256x256xf32>) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %size = arith.constant 256 : index
    %zero = arith.constant 0.0 : f32
    %column = gpu.global_id x
    %row = gpu.global_id y
    %sum = scf.for %k = %c0 to %size step %c1 iter_args(%before = %zero) -> f32 {
      %left = memref.load %a[%row, %k] : memref<256x256xf32>
      %right = memref.load %b[%k, %column] : memref<256x256xf32>
      %product = arith.mulf %left, %right : f32
      %after = arith.addf %before, %product : f32
      scf.yield %after : f32
    }
    memref.store %sum, %c[%row, %column] : memref<256x256xf32>
    gpu.return
  }
}
