//! Makes every end of the command an exit status and a sentence about what it was doing.
//!
//! MLIR's readers crash or loop on some damaged input. A supervising process would cost each start a fork, so this
//! process watches itself: `crash` catches what would kill it, and the main thread checks on the one that works.

mod crash;
mod interrupt;
mod memory;
mod stderr;

pub use interrupt::{Unfinished, is_interrupted};
pub use memory::stack_bytes;

use std::{
    fmt::{self, Write},
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

const TICK: Duration = Duration::from_millis(20);

/// What the user can do about an end.
#[derive(Clone, Copy)]
enum Advice {
    Report,
    TooDeep,
    Smaller,
    Other(&'static str),
}

impl Advice {
    fn words(self, stage: Option<&Stage>) -> &'static str {
        let (is_parsing, blame) = stage.map_or((false, None), |it| (it.budget.is_some(), it.blame));
        match self {
            Self::Report | Self::TooDeep if is_parsing => {
                "the input is damaged, or holds something that MLIR or LLVM cannot read"
            }
            Self::Report => blame.unwrap_or("please report this, with the input"),
            Self::TooDeep => {
                blame.unwrap_or("the input is nested too deeply, or has too long a chain of values")
            }
            Self::Smaller if is_parsing => "the input is damaged, or too large",
            Self::Smaller => "use a smaller input, or allow more memory",
            Self::Other(words) => words,
        }
    }
}

struct Stage {
    /// Completes "while ...".
    doing: String,
    /// Only the parser has one. A compile or a simulation may take as long as it needs.
    budget: Option<Budget>,
    /// What to say about a crash, if it is likely not ours.
    blame: Option<&'static str>,
}

#[derive(Clone, Copy)]
struct Budget {
    start: Duration,
    length: Duration,
}

static STAGE: Mutex<Stage> = Mutex::new(Stage { doing: String::new(), budget: None, blame: None });

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Notes what the command does from now on, such as "reading x.mlir".
pub fn stage(doing: impl Into<String>) {
    enter(Stage { doing: doing.into(), budget: None, blame: None });
}

/// The same for a stage that runs the user's code natively.
pub fn host_code(doing: String) {
    let blame = "host code runs natively, with no checks, so check its indices, divisors and depth of calls, and that it touches no `gpu.alloc`";
    enter(Stage { doing, budget: None, blame: Some(blame) });
}

/// Runs the stage of parsing, whose processor time is bounded by the input's length.
pub fn parsing<T>(name: &str, bytes: usize, parse: impl FnOnce() -> T) -> T {
    // A hundred times what MLIR takes, both to start and for each byte.
    let length = Duration::from_secs(2) + Duration::from_micros(10 * bytes as u64);
    enter(Stage {
        doing: format!("parsing {name}"),
        budget: Some(Budget { start: processor_time(), length }),
        blame: None,
    });
    let _muted = stderr::Muted::new();
    parse()
}

fn enter(stage: Stage) {
    // Freeing may be what finds a damaged heap, so it waits until the lock is released.
    let _previous = std::mem::replace(&mut *lock(&STAGE), stage);
}

/// Neither a slow pipe nor a busy machine adds to it.
fn processor_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only fills in the time.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Runs `work` on a thread with a deep stack, and exits with the status that it returns.
pub fn supervise(work: impl FnOnce() -> i32 + Clone + Send + 'static) -> ! {
    stage("starting");
    crash::catch();
    interrupt::catch();
    let start = |stack: usize| {
        let work = work.clone();
        thread::Builder::new().stack_size(stack).spawn(move || {
            crash::note_stack(stack);
            let status = work();
            interrupt::obey();
            // SAFETY: our output is flushed, and so is what the CUDA driver printed. LLVM's destructors would only take time.
            unsafe {
                libc::fflush(std::ptr::null_mut());
                libc::_exit(status)
            }
        })
    };
    if let Err(error) = start(memory::stack_bytes()).or_else(|_| start(8 << 20)) {
        end(
            format_args!("no thread could be had ({error})"),
            Advice::Other("raise the limits on memory and processes"),
        );
    }
    loop {
        thread::sleep(TICK);
        interrupt::serve();
        let budget = lock(&STAGE).budget;
        if let Some(Budget { length, .. }) = budget.filter(|b| processor_time() > b.start + b.length) {
            end(format_args!("gave up after {} s of processor time", length.as_secs()), Advice::Report);
        }
        if let Some(held) = memory::nearly_exhausted() {
            end(format_args!("out of memory, with {} MiB in use,", held >> 20), Advice::Smaller);
        }
    }
}

/// Says what happened and in which stage, and exits with 1. It allocates nothing, so a signal handler may call it.
fn end(what: fmt::Arguments, advice: Advice) -> ! {
    // The lock is never released, so only the first of several threads speaks. Should its holder be the
    // thread that crashed, waiting for it would hang.
    let stage = (0..50).find_map(|_| STAGE.try_lock().inspect_err(|_| thread::sleep(TICK)).ok());
    let (doing, advice) = (stage.as_ref().map_or("working", |it| &it.doing), advice.words(stage.as_deref()));
    let _ = writeln!(stderr::Raw, "error: {what} while {doing}; {advice}");
    interrupt::remove_unfinished();
    // SAFETY: nothing else may run in a process in this state.
    unsafe { libc::_exit(1) }
}
