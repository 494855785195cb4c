gpu.module @kernels {
  gpu.func @axpy(%a: f32, %x: memref<?xf32>, %y: memref<?xf32>) kernel {
    %i = gpu.global_id x
    %from_x = memref.load %x[%i] : memref<?xf32>
    %from_y = memref.load %y[%i] : memref<?xf32>
    %product = arith.mulf %a, %from_x : f32
    %sum = arith.addf %product, %from_y : f32
    memref.store %sum, %y[%i] : memref<?xf32>
    gpu.return
  }
}
