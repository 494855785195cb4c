//! What a target or a module may allow, and the simulator cannot do.

use super::{Simulation, instrument::KernelEntry, memory::SHARED_ARRAY_BYTES};
use crate::{AddressSpace, Kernel, Launch, RunError, llvm::Module, run::argument::host_memory_bytes};

/// They all exist at once.
const CLUSTER_THREADS: u128 = 1 << 20;
/// Some minutes' worth, even if they do nothing.
const GRID_THREADS: u64 = 1 << 29;
/// The host's code reaches its data by signed offsets of 32 bits, and needs some of that range itself.
const VARIABLE_BYTES: u64 = 2000 << 20;

/// Loading fills every variable, so they must fit in memory with room to spare.
pub fn check_variables(module: &Module) -> Result<(), RunError> {
    let (limit, mut total) = (VARIABLE_BYTES.min(host_memory_bytes() / 2), 0_u64);
    for variable in module.globals() {
        if variable.is_declaration() || variable.address_space() == Some(AddressSpace::Workgroup as u32) {
            continue;
        }
        let bytes = module.layout_of(variable).0;
        total = total.saturating_add(bytes);
        if total > limit {
            return Err(RunError::Load(format!(
                "the variable `{}` has {bytes} bytes, and the simulator's limit for all variables is {limit}; \
                 pass a buffer as an argument",
                variable.name()
            )));
        }
    }
    Ok(())
}

pub fn check_launch(
    simulation: &Simulation,
    kernel: &Kernel,
    entry: &KernelEntry,
    launch: &Launch,
) -> Result<(), RunError> {
    let check = |what: &str, size: u128, unit: &str, limit: u128, advice: &str| match size <= limit {
        true => Ok(()),
        false => Err(RunError::Launch(format!(
            "{what} has {size} {unit}, and the simulator's limit is {limit}; {advice}"
        ))),
    };
    let volume = |sizes: [u32; 3]| sizes.into_iter().map(u128::from).product::<u128>();
    let threads = |workgroups| volume(workgroups).saturating_mul(volume(launch.block));
    let (together, cluster) =
        kernel.bounds.cluster_size.map_or(("a workgroup", [1; 3]), |size| ("a cluster", size));
    check(together, threads(cluster), "threads", CLUSTER_THREADS, "use smaller workgroups")?;
    let most = GRID_THREADS.max(simulation.step_limit).into();
    check(
        "the grid",
        threads(launch.grid),
        "threads",
        most,
        "launch fewer, or raise the step limit to as many",
    )?;

    let named = entry.shared.iter().map(|(_, name, bytes)| (format!("the shared memory `{name}`"), *bytes));
    named.chain([("the dynamic shared memory".into(), launch.dynamic_shared_bytes.into())]).try_for_each(
        |(what, bytes)| check(&what, bytes.into(), "bytes", SHARED_ARRAY_BYTES.into(), "use smaller arrays"),
    )
}
