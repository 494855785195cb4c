//! The simulator's cases on a real GPU: `make test-gpu`.

use crate::{
    buffers, device, examples,
    kernels::{
        Example,
        cases::{Case, Version},
    },
    matrix, programs,
    support::{alone, assert_has, command, gpu_kernel, run},
};
use cudarc::driver::{result, sys::CUdevice_attribute::*};
use gputarget::*;

fn gpu() -> (Device, Target) {
    let device = Device::cuda(0)
        .or_else(|no_cuda| Device::hip(0).map_err(|no_hip| format!("{no_cuda}, and {no_hip}")))
        .unwrap();
    let target = device.target().unwrap().unwrap();
    (device, target)
}

#[test]
#[ignore = "needs a GPU"]
fn the_examples_give_the_right_numbers() {
    let (device, target) = gpu();
    examples::check_all(&device, &target);
    if !target.wgp().mma.is_empty() {
        crate::tiles::check_on(&device, &target);
    }
    if target.arch() == "sm_90a" {
        crate::loading::dialects::check_warpgroup_operations(&device, &target);
    }
    crate::numbers::packed::check_on(&device, &target);
}

#[test]
#[ignore = "needs a GPU"]
fn buffers_stay_on_the_device() {
    let (device, target) = gpu();
    buffers::check_transfers(&device);
    buffers::check_launches(&device, &target);
}

#[test]
#[ignore = "needs a GPU"]
fn the_network_and_the_linalg_program_are_right() {
    let (device, target) = gpu();
    alone(|| programs::check_examples(&device, &target));
}

#[test]
#[ignore = "needs a GPU"]
fn host_code_runs() {
    let (device, target) = gpu();
    programs::check_operations(&device, &target);
    assert_eq!(programs::engine::run(&device, &target, Format::Binary, 4).unwrap(), 81);
    if target.has(Feature::TensorCopy) {
        assert_has(run(&mut command("exec - --device cuda"), programs::TENSOR_MAP).out, &["118\n", "918\n"]);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_binary_loads_and_runs() {
    let ((device, target), context) = (gpu(), new_context());
    let cubin = Compiler::new(&target)
        .unwrap()
        .compile(&Example::Softmax.build(&context, &target).unwrap(), Format::Binary)
        .unwrap();
    let case = Case::new(Example::Softmax, Version::Emitted, &target, 1).unwrap();
    assert!(case.run(&device.load_compiled(&cubin).unwrap()).unwrap() < 2e-6);
}

#[test]
#[ignore = "needs a GPU"]
fn every_device_operation_is_right() {
    let ((device, target), probes) = (gpu(), device::all_probes());
    let skipped = device::check(&device, &target, &probes);
    println!("{} of {} cases ran on {target}", probes.len() - skipped.len(), probes.len());
    assert!(
        skipped.iter().all(|name| name.to_lowercase().contains("cluster") || name.contains("System")),
        "{skipped:?}"
    );
}

#[test]
#[ignore = "needs a GPU"]
fn each_matrix_instruction_equals_a_plain_product() {
    let (device, target) = gpu();
    matrix::check(&device, &target);
}

#[test]
#[ignore = "needs a GPU"]
fn math_is_within_its_documented_errors() {
    let (device, target) = gpu();
    crate::accuracy::check_on(&device, &target);
}

#[test]
#[ignore = "needs a GPU"]
fn random_kernels_agree_with_plain_rust() {
    let (device, target) = gpu();
    crate::numbers::random::check_on(&device, &target);
}

#[test]
#[ignore = "needs a GPU"]
fn the_simulator_has_the_gpus_arithmetic() {
    let (device, target) = gpu();
    if target.nvidia().is_none() {
        return println!("skipped: it needs an NVIDIA GPU");
    }
    crate::cuda_arithmetic::on_gpu::check_forms(&device, &target);
}

#[test]
#[ignore = "needs a GPU"]
fn our_row_equals_the_drivers_attributes() {
    let (_, target) = gpu();
    let Some(sm) = target.nvidia() else { return println!("skipped: it needs an NVIDIA GPU") };
    let (wgp, handle) = (target.wgp(), result::device::get(0).unwrap());
    let rows = [
        (CU_DEVICE_ATTRIBUTE_WARP_SIZE, target.subgroup_size()),
        (CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, wgp.max_thread_count_per_workgroup),
        (CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, wgp.max_workgroup_sizes[0]),
        (CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, wgp.max_workgroup_sizes[1]),
        (CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, wgp.max_workgroup_sizes[2]),
        (CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, wgp.max_workgroup_counts[0]),
        (CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, wgp.max_workgroup_counts[1]),
        (CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, wgp.max_workgroup_counts[2]),
        (CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, sm.max_static_shared_bytes),
        (CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, wgp.max_workgroup_memory_bytes),
        (CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, sm.shared_bytes_per_sm),
        (CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, sm.reserved_shared_bytes),
        (CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, sm.max_threads_per_sm),
        (CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, sm.max_blocks_per_sm),
        (CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, sm.registers_per_sm),
        (CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, sm.max_registers_per_block.unwrap()),
    ];
    // SAFETY: the handle comes from the driver.
    let ask = |attribute| unsafe { result::device::get_attribute(handle, attribute) }.unwrap() as u32;
    rows.into_iter().for_each(|(attribute, ours)| assert_eq!(ask(attribute), ours, "{attribute:?}"));
    let name = result::device::get_name(handle).unwrap();
    match name.parse::<Target>() {
        Ok(product) => assert_eq!(
            product.chip().unwrap().wgp_count,
            ask(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
            "{name}"
        ),
        Err(_) => println!("the database has no product `{name}`, so only its architecture was checked"),
    }
}

/// A trap ruins the process's CUDA context, and the driver prints by itself, so these run as commands.
#[test]
#[ignore = "needs a GPU"]
fn printf_assert_and_trap_reach_the_host() {
    let device = if gpu().1.nvidia().is_some() { "cuda" } else { "hip" };
    let on_gpu = |body: &str| {
        let mut command =
            command(&format!("run - --device {device} --grid 1 --block 1 --arg i1=0 --arg f32=1.5"));
        run(&mut command, gpu_kernel("%no: i1, %x: f32", body))
    };
    let printed = on_gpu("gpu.printf \"x is %.2f\\n\", %x : f32");
    assert_eq!((printed.code, &*printed.out), (Some(0), "x is 1.50\n"));
    let failed = on_gpu("cf.assert %no, \"planted\"");
    assert_eq!(failed.code, Some(1));
    assert_has(failed.out + &failed.err, &["planted"]);
    assert_eq!(on_gpu("llvm.intr.trap").code, Some(1));
}
