gpu.module @kernels {
  gpu.func @activate(%x: memref<?xf32>, %y: memref<?xf32>) kernel {
    %i = gpu.global_id x
    %a = memref.load %x[%i] : memref<?xf32>
    %b = memref.load %y[%i] : memref<?xf32>
    %e = math.exp %a : f32
    %t = math.tanh %b : f32
    %p = math.powf %e, %t : f32
    %s = arith.addf %p, %a : f32
    memref.store %s, %y[%i] : memref<?xf32>
    gpu.return
  }
}
