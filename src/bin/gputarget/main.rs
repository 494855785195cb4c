//! The `gputarget` command.

mod attr;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod code_pages;
mod compile;
mod completions;
mod describe;
mod description;
mod doctor;
mod files;
mod heap;
mod language;
mod naming;
mod report;
mod run;
mod select;
mod show;
mod table;
mod watch;

use clap::Parser;
use gputarget::melior::Context;
use std::{error::Error, io, thread};

#[cfg(target_os = "linux")]
include!(concat!(env!("OUT_DIR"), "/unused_back_ends.rs"));

type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// GPU facts as MLIR attributes, and kernels compiled and run for any of those GPUs.
#[derive(Parser)]
#[command(name = "gputarget", version)]
enum Command {
    /// List the known targets
    List(describe::List),
    /// Show what is known about a target
    Show(show::Show),
    /// Print a target as one MLIR attribute
    Attr(attr::Attr),
    /// Compute how many workgroups fit one processor
    Occupancy(describe::Occupancy),
    /// Compile the kernels of an MLIR or LLVM IR file
    Compile(compile::Compile),
    /// Run a kernel on the simulator or on a GPU
    Run(run::Run),
    /// Run a module's host function, with its kernels on the simulator or on a GPU
    Exec(run::Exec),
    /// Show which toolkit parts and devices were found
    Doctor,
    /// Print a script that makes a shell complete commands, options and targets
    Completions(completions::Completions),
}

fn deep_thread() -> thread::Builder {
    thread::Builder::new().stack_size(watch::stack_bytes())
}

/// Parsing loads only the dialects that the input uses, which is quicker than loading them all.
fn bare_context() -> Context {
    Context::new_with_threading(false)
}

fn execute(command: Command) -> Result {
    watch::stage(format!("running `gputarget {}`", std::env::args_os().nth(1).unwrap_or_default().display()));
    match command {
        Command::List(list) => list.execute(),
        Command::Show(show) => show.execute(),
        Command::Attr(attr) => attr.execute(),
        Command::Occupancy(occupancy) => occupancy.execute(),
        Command::Compile(compile) => compile.execute(),
        Command::Run(run) => run.execute(),
        Command::Exec(exec) => exec.execute(),
        Command::Doctor => doctor::execute(),
        Command::Completions(completions) => completions.execute(),
    }
}

fn exit_status(result: Result) -> i32 {
    let Err(error) = result else { return 0 };
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        // Help and the version come this way too.
        return match usage.print() {
            Err(error) if !usage.use_stderr() => exit_status(Err(files::output_error(error))),
            _ => usage.exit_code(),
        };
    }
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return 0;
    }
    // An interrupt stops ptxas, which is then not to blame.
    if !watch::is_interrupted() {
        files::note(format!("error: {error}"));
    }
    1
}

fn main() {
    heap::grow_in_large_steps();
    watch::supervise(|| {
        heap::prefer_huge_pages();
        exit_status(Command::try_parse().map_err(Into::into).and_then(execute))
    })
}
