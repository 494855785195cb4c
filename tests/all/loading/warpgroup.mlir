// `C = A * B` for 128 x 128 x 64 in the `nvgpu` dialect, and a copy of A's tile back to global memory.
!a = memref<128x64xf16, 3>
!half_of_b = memref<64x64xf16, 3>
!b = memref<64x128xf16, 3>
!a_map = !nvgpu.tensormap.descriptor<tensor = !a, swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
!b_map = !nvgpu.tensormap.descriptor<tensor = !half_of_b, swizzle = swizzle_128b, l2promo = none, oob = zero, interleave = none>
!barriers = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 2>
!sums = !nvgpu.warpgroup.accumulator<fragmented = vector<128x128xf32>>
!left = !nvgpu.warpgroup.descriptor<tensor = !a>
!right = !nvgpu.warpgroup.descriptor<tensor = !b>

gpu.module @m {
  memref.global "private" @a : !a {alignment = 1024}
  memref.global "private" @b : !b {alignment = 1024}
  memref.global "private" @dynamic : memref<0xf32, 3> {alignment = 1024}

  gpu.func @k(%a_map: !a_map, %b_map: !b_map, %copy_map: !a_map, %c: memref<128x128xf32>) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %c128 = arith.constant 128 : index
    %bytes = arith.constant 32768 : index
    %ticks = arith.constant 10000000 : index
    %even = arith.constant false
    %thread = gpu.thread_id x
    %first = arith.cmpi eq, %thread, %c0 : index
    %a = memref.get_global @a : !a
    %b = memref.get_global @b : !b
    %b0 = memref.reinterpret_cast %b to offset: [0], sizes: [64, 64], strides: [64, 1] : !b to !half_of_b
    %b1 = memref.reinterpret_cast %b to offset: [4096], sizes: [64, 64], strides: [64, 1] : !b to memref<64x64xf16, strided<[64, 1], offset: 4096>, 3>

    %barriers = nvgpu.mbarrier.create -> !barriers
    nvgpu.mbarrier.init %barriers[%c0], %c1, predicate = %first : !barriers
    nvgpu.mbarrier.init %barriers[%c1], %c128, predicate = %first : !barriers
    nvgpu.tma.prefetch.descriptor %a_map, predicate = %first : !a_map
    nvgpu.tma.fence.descriptor %b_map : !b_map
    gpu.barrier
    nvgpu.mbarrier.arrive.expect_tx %barriers[%c0], %bytes, predicate = %first : !barriers
    nvgpu.tma.async.load %a_map[%c0, %c0], %barriers[%c0] to %a, predicate = %first : !a_map, !barriers -> !a
    scf.if %first {
      nvgpu.tma.async.load %b_map[%c0, %c0], %barriers[%c0] to %b0 : !b_map, !barriers -> !half_of_b
      nvgpu.tma.async.load %b_map[%c64, %c0], %barriers[%c0] to %b1 : !b_map, !barriers -> memref<64x64xf16, strided<[64, 1], offset: 4096>, 3>
    }
    nvgpu.mbarrier.try_wait.parity %barriers[%c0], %even, %ticks : !barriers

    %zeros = nvgpu.warpgroup.mma.init.accumulator -> !sums
    %left = nvgpu.warpgroup.generate.descriptor %a, %a_map : !a, !a_map -> !left
    %right = nvgpu.warpgroup.generate.descriptor %b, %b_map : !b, !b_map -> !right
    %sums = nvgpu.warpgroup.mma %left, %right, %zeros {transposeB} : !left, !right, !sums -> !sums
    nvvm.wgmma.wait.group.sync.aligned 0
    %start = memref.get_global @dynamic : memref<0xf32, 3>
    %tile = memref.reinterpret_cast %start to offset: [0], sizes: [128, 128], strides: [128, 1] : memref<0xf32, 3> to memref<128x128xf32, 3>
    nvgpu.warpgroup.mma.store %sums, %tile : !sums to memref<128x128xf32, 3>

    %token = nvgpu.mbarrier.arrive %barriers[%c1] : !barriers -> !nvgpu.mbarrier.token
    scf.while : () -> () {
      %is_over = nvgpu.mbarrier.test.wait %barriers[%c1], %token : !barriers, !nvgpu.mbarrier.token
      %again = arith.cmpi eq, %is_over, %even : i1
      scf.condition(%again)
    } do {
      scf.yield
    }
    scf.for %row = %c0 to %c128 step %c1 {
      %sum = memref.load %tile[%row, %thread] : memref<128x128xf32, 3>
      memref.store %sum, %c[%row, %thread] : memref<128x128xf32>
    }
    nvgpu.tma.async.store %a to %copy_map[%c0, %c0], predicate = %first : !a -> !a_map
    nvvm.cp.async.bulk.commit.group
    nvvm.cp.async.bulk.wait_group 0
    gpu.return
  }
}
