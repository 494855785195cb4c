//! gputarget beside its peers. Every figure is a ratio from this one run.
//!
//! With arguments, only the parts that they name run.

#[path = "../../examples/kernels/mod.rs"]
mod kernels;

mod checks;
mod command;
mod gpu;
mod growth;
mod library;
mod long_kernels;
mod main_loop;
mod measure;
mod quality;
mod scaling;
mod simulator;
mod triton;
mod upstream;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

type Part = fn() -> Result;

fn main() -> std::process::ExitCode {
    let named: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    // A child's peak memory is at least its parent's, so the commands run while this process is small.
    let parts: [(&str, Part); 13] = [
        ("check-memory", checks::memory),
        ("command", command::run),
        ("scaling", scaling::run),
        ("growth", growth::run),
        ("reuse", library::reused_compiler),
        ("threads", library::eight_targets),
        ("attributes", library::attributes),
        ("emission", library::emission),
        ("simulator", simulator::run),
        ("check-time", checks::time),
        ("quality", quality::run),
        ("triton", triton::run),
        ("gpu", gpu::run),
    ];
    let is_chosen =
        |name: &str| if named.is_empty() { name != "gpu" } else { named.iter().any(|given| given == name) };
    let result = parts.iter().filter(|(name, _)| is_chosen(name)).try_for_each(|(_, run)| run());
    result.map_or_else(kernels::report, |()| std::process::ExitCode::SUCCESS)
}
