//! Every integration test, in one binary, since each binary links all of LLVM.

#[path = "../../examples/kernels/mod.rs"]
mod kernels;

mod amd;
mod accuracy;
mod assemblers;
mod attributes;
mod cli;
mod compile;
mod crash;
mod cuda;
mod cuda_arithmetic;
mod device;
mod emit;
mod examples;
mod gpu;
mod inputs;
mod iree;
mod kfd;
mod llvm_facts;
mod loading;
mod lower;
mod lower_forms;
mod machine;
mod matrix;
mod meaning;
mod members;
mod miscompiles;
mod names;
mod numbers;
mod occupancy;
mod optimiser;
mod output;
mod passes;
mod ptx;
mod ptx_versions;
mod simulator;
mod stored;
mod support;
mod target_files;
mod targets;
mod toolkits;
mod wmma;
