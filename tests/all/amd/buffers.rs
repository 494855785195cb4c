use super::*;

/// The flags that MLIR gives a buffer with a range check.
fn flags(name: &str) -> u32 {
    match name {
        "gfx1250" => 0,
        _ if target(name).amd().unwrap().generation() < 10 => 0x27000,
        _ => 0x3102_7000,
    }
}

/// `%buffer` is over the words 1 to 16. Gives those afterwards, and the eight words of `%out`.
fn through(
    name: &str,
    [stride, records, flags]: [u32; 3],
    threads: usize,
    body: &str,
) -> Result<[Vec<u32>; 2], RunError> {
    let ir = module(&format!(
        "%buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %in, i16 {}, i64 {records}, i32 {flags})
         {body}",
        stride as i16
    )) + "@shared = addrspace(3) global [8 x i32] poison";
    let mut given = [Argument::buffer(&(1..=16).collect::<Vec<u32>>()), Argument::buffer(&[0_u32; 8])];
    launch(name, &ir, threads, &mut given)?;
    Ok(given.map(|buffer| buffer.to_vec().unwrap()))
}

fn load_four(name: &str, resource: [u32; 3], kind: &str, place: &str) -> Result<Vec<u32>, RunError> {
    let body = format!(
        "%v = call <4 x i32> @llvm.amdgcn.{kind}.ptr.buffer.load(ptr addrspace(8) %buffer, {place}, i32 0)
         store <4 x i32> %v, ptr addrspace(1) %out"
    );
    Ok(through(name, resource, 1, &body)?[1][..4].into())
}

#[test]
fn a_raw_buffer_is_checked_word_by_word_with_its_scalar_offset() {
    for name in ["gfx803", "gfx942", "gfx1030", "gfx1201"] {
        let load = |records, place| load_four(name, [0, records, flags(name)], "raw", place).unwrap();
        assert_eq!(load(64, "i32 4, i32 8"), [4, 5, 6, 7]);
        assert_eq!(load(22, "i32 12, i32 0"), [4, 5, 0, 0]);
        assert_eq!(load(22, "i32 4, i32 12"), [5, 0, 0, 0]);
        assert_eq!(load(0x7fff_fffe, "i32 u0x80000000, i32 0"), [0; 4]);

        let store = "%offset = mul i32 %i, 8
            call void @llvm.amdgcn.raw.ptr.buffer.store(<4 x i16> zeroinitializer, ptr addrspace(8) %buffer, i32 %offset, i32 0, i32 0)";
        assert_eq!(through(name, [0, 12, flags(name)], 64, store).unwrap()[0][..5], [0, 0, 0, 4, 5]);
    }
    // The example in Triton's manual.
    assert_eq!(load_four("gfx1250", [0, 20, 0], "raw", "i32 16, i32 0").unwrap(), [0; 4]);
    assert_eq!(load_four("gfx1250", [0, 32, 0], "raw", "i32 16, i32 0").unwrap(), [5, 6, 7, 8]);
}

#[test]
fn a_structured_buffer_is_checked_as_its_generation_and_flags_say() {
    let load = |name, flags, index: u32| {
        load_four(name, [8, 3, flags], "struct", &format!("i32 {index}, i32 4, i32 0")).unwrap()
    };
    assert_eq!([2, 3].map(|index| load("gfx942", 0x27000, index)), [[6, 7, 8, 9], [0; 4]]);
    assert_eq!([2, 3].map(|index| load("gfx1100", 0x0102_7000, index)), [[6, 0, 0, 0], [0; 4]]);
    assert_eq!([2, 3].map(|index| load("gfx1100", 0x1102_7000, index)), [[6, 7, 8, 9], [0; 4]]);
    assert_eq!(load("gfx1100", 0x2102_7000, 3), [8, 9, 10, 11]);
}

#[test]
fn a_resource_excuses_no_access_outside_its_memory_and_is_not_guessed_at() {
    let load = |resource| load_four("gfx942", resource, "raw", "i32 56, i32 0");
    let RunError::Fault(fault) = load([0, 1000, 0x27000]).unwrap_err() else { panic!("no fault") };
    assert_eq!(fault.kind, FaultKind::OutOfBounds);
    refused(load([0, 64, 0]), &["no data format"]);
    refused(load([0x8010, 64, 0x27000]), &["swizzles"]);
}

#[test]
fn a_resource_has_the_bits_that_the_code_generator_gives_it() {
    let body = "%r = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(
          ptr addrspace(1) inttoptr (i64 u0x111122223333 to ptr addrspace(1)), i16 u0x4105, i64 u0x1f76543211, i32 u0x7000010b)
        store ptr addrspace(8) %r, ptr addrspace(1) %out";
    for name in ["gfx942", "gfx1250"] {
        let assembly = output(llvm("llc").arg(format!("-mcpu={name}")), module(body));
        for word in &through(name, [0; 3], 1, body).unwrap()[1][..4] {
            assert_has(&assembly, &[&format!(", {word:#x}")]);
        }
    }
}

#[test]
fn atomics_on_a_fat_pointer_are_the_plain_ones_in_range_and_nothing_beyond() {
    let updates = [
        "xchg",
        "add",
        "sub",
        "and",
        "or",
        "xor",
        "nand",
        "max",
        "umin",
        "uinc_wrap",
        "udec_wrap",
        "usub_cond",
        "usub_sat",
    ];
    let updates = updates.map(|update| format!("%old = atomicrmw {update} POINTER %at, i32 2 monotonic"));
    let swap = "%pair = cmpxchg POINTER %at, i32 2, i32 9 monotonic monotonic\n%old = extractvalue {i32, i1} %pair, 0";
    for update in updates.into_iter().chain([swap.into()]) {
        let on = |space: u32, base: &str, threads: usize| {
            let body = format!(
                "%fat = addrspacecast ptr addrspace(8) %buffer to ptr addrspace(7)
                 %at = getelementptr i32, POINTER {base}, i32 %i
                 {update}
                 %to = getelementptr i32, ptr addrspace(1) %out, i32 %i
                 store i32 %old, ptr addrspace(1) %to"
            );
            let body = body.replace("POINTER", &format!("ptr addrspace({space})"));
            through("gfx1201", [0, 14, flags("gfx1201")], threads, &body).unwrap()
        };
        assert_eq!(on(7, "%fat", 8), on(1, "%in", 3), "{update}");
    }
}

#[test]
fn a_load_to_lds_gives_each_lane_its_own_slot() {
    let copy = |threads: usize, call: &str| {
        let body = format!(
            "store <8 x i32> splat (i32 99), ptr addrspace(3) @shared, align 4
             %offset = mul i32 %i, 24
             %from = getelementptr i8, ptr addrspace(1) %in, i32 %offset
             call void @llvm.amdgcn.{call}
             call void @llvm.amdgcn.s.waitcnt(i32 0)
             %all = load <8 x i32>, ptr addrspace(3) @shared, align 4
             store <8 x i32> %all, ptr addrspace(1) %out, align 4"
        );
        let [_, shared] = through("gfx950", [0, 32, 0x27000], threads, &body).unwrap();
        shared
    };
    let global = |bytes: u32, further: u32| {
        format!(
            "global.load.lds(ptr addrspace(1) %from, ptr addrspace(3) @shared, i32 {bytes}, i32 {further}, i32 0)"
        )
    };
    assert_eq!(copy(3, &global(4, 4)), [99, 2, 8, 14, 99, 99, 99, 99]);
    assert_eq!(copy(2, &global(2, 0)), [1, 7, 99, 99, 99, 99, 99, 99]);
    assert_eq!(copy(2, &global(12, 0)), [1, 2, 3, 99, 7, 8, 9, 99]);
    let checked = "raw.ptr.buffer.load.lds(ptr addrspace(8) %buffer, ptr addrspace(3) @shared, i32 16, i32 %offset, i32 0, i32 0, i32 0)";
    assert_eq!(copy(2, checked), [1, 2, 3, 4, 7, 8, 0, 0]);
}

#[test]
fn mlirs_buffer_operations_read_zero_and_write_nothing_out_of_range() {
    let body = "%t = gpu.thread_id x
        %i = arith.index_cast %t : index to i32
        %v = amdgpu.raw_buffer_load %a[%i] : memref<3xi32>, i32 -> i32
        memref.store %v, %b[%t] : memref<5xi32>
        %fat = amdgpu.fat_raw_buffer_cast %a : memref<3xi32> to memref<3xi32, #amdgpu.address_space<fat_raw_buffer>>
        memref.store %i, %fat[%t] : memref<3xi32, #amdgpu.address_space<fat_raw_buffer>>";
    let source = gpu_kernel("%a: memref<3xi32>, %b: memref<5xi32>", body);
    for name in ["gfx90a", "gfx950", "gfx1100", "gfx1201", "gfx1250"] {
        assert_eq!(
            simulate(&source, name, 5, "3xi32=7,8,9 5xi32=1").unwrap(),
            ["3xi32=0,1,2", "5xi32=7,8,9,0,0"]
        );
    }
}

/// The wave counts the loads, so one that only another lane made still counts.
#[test]
fn an_asynchronous_load_to_lds_lands_at_the_wait_that_covers_it() {
    let load = |bytes: u32| {
        format!(
            "call void @llvm.amdgcn.global.load.async.to.lds.b32(ptr addrspace(1) %from, ptr addrspace(3) %to, i32 {bytes}, i32 0)"
        )
    };
    for (pending, expected) in [(2, [99, 99, 99, 99]), (1, [1, 2, 99, 99]), (0, [1, 2, 3, 99])] {
        let body = format!(
            "store <4 x i32> splat (i32 99), ptr addrspace(3) @shared, align 4
             %from = getelementptr i32, ptr addrspace(1) %in, i32 %i
             %to = getelementptr i32, ptr addrspace(3) @shared, i32 %i
             {}
             %is_first = icmp eq i32 %i, 0\nbr i1 %is_first, label %again, label %wait
             again: {}\nbr label %wait
             wait: call void @llvm.amdgcn.s.wait.asynccnt(i16 {pending})
             %all = load <4 x i32>, ptr addrspace(3) @shared, align 4
             store <4 x i32> %all, ptr addrspace(1) %out, align 4",
            load(0),
            load(8)
        );
        assert_eq!(through("gfx1250", [0; 3], 2, &body).unwrap()[1][..4], expected);
    }
}

#[test]
fn mlirs_buffer_atomics_and_loads_to_lds_are_checked_too() {
    let body = "%t = gpu.thread_id x
        %i = arith.index_cast %t : index to i32
        %zero = arith.constant 0 : index
        %one = arith.constant 1.0 : f32
        amdgpu.raw_buffer_atomic_fadd %one -> %a[%i] : f32 -> memref<3xf32>, i32
        %fat = amdgpu.fat_raw_buffer_cast %a : memref<3xf32> to memref<3xf32, #amdgpu.address_space<fat_raw_buffer>>
        amdgpu.gather_to_lds %fat[%t], %lds[%zero] : f32, memref<3xf32, #amdgpu.address_space<fat_raw_buffer>>, memref<5xf32, #gpu.address_space<workgroup>>
        amdgpu.sched_barrier allow = <none>
        amdgpu.memory_counter_wait load(0)
        amdgpu.lds_barrier
        %v = memref.load %lds[%t] : memref<5xf32, #gpu.address_space<workgroup>>
        memref.store %v, %b[%t] : memref<5xf32>";
    let source = gpu_kernel("%a: memref<3xf32>, %b: memref<5xf32>", body)
        .replace(" kernel {", " workgroup(%lds: memref<5xf32, #gpu.address_space<workgroup>>) kernel {");
    for load in [load, load_final] {
        let mut given = arguments("3xf32=7,8,9 5xf32=1");
        start(&load(&source, "gfx950").unwrap(), 5, &mut given).unwrap();
        assert_eq!(given[1].to_string(), "5xf32=8,9,10,0,0");
    }
}

#[test]
fn a_load_to_lds_is_known_where_the_code_generator_has_it() {
    for (name, bytes) in
        ["gfx942", "gfx950", "gfx1030", "gfx1100"].into_iter().flat_map(|name| [(name, 4), (name, 16)])
    {
        let ir = module(&format!(
            "call void @llvm.amdgcn.load.to.lds(ptr addrspace(1) %in, ptr addrspace(3) @shared, i32 {bytes}, i32 0, i32 0)"
        )) + "@shared = addrspace(3) global [256 x i32] poison";
        let compiled = run(llvm("llc").args([&format!("-mcpu={name}"), "--disable-symbolication"]), &ir);
        assert_eq!(load_ir(name, &ir).is_ok(), compiled.code == Some(0), "{bytes} bytes on {name}");
    }
}
