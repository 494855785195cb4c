//! Every integration test, in one binary, since each binary links all of LLVM.

#[path = "../../examples/kernels/mod.rs"]
mod kernels;

#[path = "../../benches/peers/main_loop.rs"]
mod main_loop;

#[path = "../../benches/peers/long_kernels.rs"]
mod long_kernels;

mod accuracy;
mod amd;
mod assemblers;
mod attributes;
mod authoring;
mod buffers;
mod checks;
mod cli;
mod compile;
mod cores;
mod crash;
mod cuda_arithmetic;
mod description;
mod device;
mod emit;
mod examples;
mod fragments;
mod gpu;
mod growth;
mod inputs;
mod intrinsics;
mod iree;
mod iree_dispatches;
mod kfd;
mod layers;
mod libraries;
mod llvm_facts;
mod loading;
mod lower;
mod lower_forms;
mod lower_refusals;
mod machine;
mod matrix;
mod meaning;
mod members;
mod miscompiles;
mod mock;
mod names;
mod newer_llvm;
mod numbers;
mod occupancy;
mod optimiser;
mod output;
mod passes;
mod programs;
mod ptx;
mod ptx_versions;
mod shorthand;
mod simulator;
mod snapshots;
mod stored;
mod support;
mod target_files;
mod targets;
mod tiles;
mod toolkits;
mod triton;
mod values;
mod wmma;
mod workgroup_mma;
