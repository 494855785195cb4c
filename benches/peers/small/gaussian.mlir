// Two normal samples from two uniform ones, and the distribution function of the second.
gpu.module @kernels {
  gpu.func @gaussian(%x: memref<?xf32>, %y: memref<?xf32>) kernel {
    %i = gpu.global_id x
    %minus_two = arith.constant -2.0 : f32
    %uniform = memref.load %x[%i] : memref<?xf32>
    %angle = memref.load %y[%i] : memref<?xf32>
    %logarithm = math.log %uniform : f32
    %square = arith.mulf %logarithm, %minus_two : f32
    %radius = math.sqrt %square : f32
    %cosine = math.cos %angle : f32
    %sine = math.sin %angle : f32
    %first = arith.mulf %radius, %cosine : f32
    %second = arith.mulf %radius, %sine : f32
    %share = math.erf %second : f32
    memref.store %first, %x[%i] : memref<?xf32>
    memref.store %share, %y[%i] : memref<?xf32>
    gpu.return
  }
}
