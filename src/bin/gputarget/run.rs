//! `gputarget run`.

use crate::{
    Result,
    compile::CodeOptions,
    files::{self, Source},
    language::Language,
    select::{Selection, only_target},
    table::join,
    watch,
};
use gputarget::{
    Argument, CompileError, Compiled, Compiler, Device, Format, Kernel, Launch, Program, ResourceUse,
    RunError, Target, parse_module,
};
use std::{
    fs::File,
    io::{self, Read},
    path::PathBuf,
};

#[derive(Clone, Copy, clap::ValueEnum)]
enum DeviceName {
    /// The CPU simulator
    Sim,
    /// The first NVIDIA GPU
    Cuda,
}

#[derive(clap::Args)]
pub struct Run {
    /// MLIR, LLVM IR or PTX; `-` is standard input
    file: PathBuf,
    /// The target [default: the input's own, or else the CUDA device]
    #[arg(long)]
    target: Option<String>,
    /// The kernel, if there are several: `name` or `module::name`
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// Workgroups
    #[arg(long, value_name = "X[,Y,Z]", value_parser = sizes)]
    grid: [u32; 3],
    /// Threads of a workgroup
    #[arg(long, value_name = "X[,Y,Z]", value_parser = sizes)]
    block: [u32; 3],
    /// Workgroups of a cluster [default: the kernel's own]
    #[arg(long, value_name = "X[,Y,Z]", value_parser = sizes)]
    cluster: Option<[u32; 3]>,
    /// Dynamic shared memory of a workgroup
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u32,
    /// The next argument: i32=5, 64xf32=1.5, 2x2xf32=1,2,3,4, @x.npy, null or bytes=01ff
    #[arg(long)]
    arg: Vec<String>,
    /// Where to run
    #[arg(long, value_enum, ignore_case = true, default_value = "sim")]
    device: DeviceName,
    /// Simulate the code as it ships: PTX, or on AMD the linked and optimised LLVM IR
    #[arg(long = "final")]
    final_code: bool,
    /// Write the buffers to arg0.npy, ... in this folder instead of printing them
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// The most loop iterations, accesses and intrinsic calls of a simulated workgroup
    #[arg(long, value_name = "N", default_value_t = Device::DEFAULT_STEP_LIMIT)]
    step_limit: u64,
    #[command(flatten)]
    code: CodeOptions,
    #[command(flatten)]
    selection: Selection,
}

fn sizes(text: &str) -> std::result::Result<[u32; 3], &'static str> {
    let given: Option<Vec<u32>> = text.split(',').map(|size| size.trim().parse().ok()).collect();
    let given =
        given.filter(|given| given.len() <= 3).ok_or("expected one to three numbers, separated by commas")?;
    Ok([0, 1, 2].map(|dim| given.get(dim).copied().unwrap_or(1)))
}

fn argument(text: &str) -> Result<Argument> {
    watch::stage(format!("reading the argument `{text:.60}`"));
    let Some(path) = text.trim_start().strip_prefix('@') else { return Ok(text.parse()?) };
    let file = read_npy(path).map_err(|error| format!("cannot read {path}: {error}"))?;
    Ok(Argument::from_npy(&file).map_err(|error| format!("{path}: {error}"))?)
}

/// Gives up after the first bytes of anything else, which may be endless.
fn read_npy(path: &str) -> io::Result<Vec<u8>> {
    const MAGIC: &[u8] = b"\x93NUMPY";
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.by_ref().take(64).read_to_end(&mut bytes)?;
    if bytes.starts_with(MAGIC) {
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

impl Run {
    pub fn execute(self) -> Result {
        let mut arguments: Vec<_> = self.arg.iter().map(|text| argument(text)).collect::<Result<_>>()?;
        let (program, assembled) = self.load()?;
        let names: Vec<_> =
            program.kernels().map(|kernel| format!("{}::{}", kernel.module, kernel.name)).collect();
        let kernel = match (&self.kernel, &names[..]) {
            (Some(name), _) | (None, [name]) => name,
            _ => {
                return Err(format!(
                    "the input has several kernels; choose among {} with --kernel",
                    join(&names, ", ")
                )
                .into());
            }
        };
        self.save.as_deref().map_or(Ok(()), files::create_folder)?;
        watch::stage(format!("running the kernel `{kernel}`"));
        let launch = Launch::new(self.grid, self.block).with_dynamic_shared_bytes(self.shared);
        let launch = self.cluster.map_or(launch, |size| launch.with_cluster(size));
        for compiled in &assembled {
            let is_chosen = |own: &&Kernel| {
                [&own.name, &own.symbol, &format!("{}::{}", own.module, own.name)].contains(&kernel)
            };
            compiled
                .kernels()
                .iter()
                .filter(is_chosen)
                .try_for_each(|own| own.check_launch(compiled.target(), &launch))?;
        }
        let result = program.launch(kernel, &launch, &mut arguments);
        if let Err(RunError::Fault(fault)) = &result {
            // The fault is the error, whatever becomes of the output.
            let _ = files::print_bytes(fault.printed.as_bytes());
        }
        let printed = result?.printed;
        let buffers = || arguments.iter().enumerate().filter(|(_, argument)| argument.shape().is_some());
        if let Some(folder) = &self.save {
            buffers().try_for_each(|(index, buffer)| {
                files::write_with(&folder.join(format!("arg{index}.npy")), |file| buffer.write_npy(file))
            })?;
        }
        if !printed.is_empty() {
            files::print(printed.strip_suffix('\n').unwrap_or(&printed))?;
        }
        buffers().filter(|_| self.save.is_none()).try_for_each(|(_, buffer)| files::print(buffer))
    }

    /// Whether the workgroup is so large that a kernel's registers could forbid it. Only ptxas can tell the simulator.
    fn may_lack_registers(&self, target: &Target, program: &Program) -> bool {
        let threads = self.block.into_iter().fold(1, u32::saturating_mul);
        let most = target.nvidia().and_then(|sm| sm.max_registers_per_thread);
        let fits = |registers| {
            target.occupancy(&ResourceUse::new(threads, registers, 0)).is_ok_and(|fit| fit.workgroups > 0)
        };
        let is_unbounded =
            |kernel: &Kernel| kernel.bounds.max_threads.is_none() && kernel.bounds.required_size.is_none();
        matches!(self.device, DeviceName::Sim)
            && most.is_some_and(|most| !fits(most))
            && program.kernels().any(is_unbounded)
    }

    /// The program, and its binaries if the launch must be checked against them and they can be made.
    fn load(&self) -> Result<(Program, Vec<Compiled>)> {
        let device = match self.device {
            DeviceName::Sim => Device::simulator_with_step_limit(self.step_limit),
            DeviceName::Cuda => Device::cuda(0)?,
        };
        let device = if self.final_code { device.with_final_code() } else { device };
        let source = Source::read(&self.file)?;
        let (name, bytes) = (&source.name, &source.bytes);
        let choose = |targets: Vec<Target>| match targets.is_empty() {
            true => only_target(self.selection.refine(device.target()?.into_iter().collect())?, &source),
            false => only_target(targets, &source),
        };
        let compiler =
            |targets| -> Result<_> { Ok(Compiler::with_options(&choose(targets)?, self.code.to_options())?) };
        match source.language {
            Language::Mlir => {
                let context = crate::bare_context();
                let module = source.parse_then("compiling", || parse_module(&context, bytes, name))?;
                let compiler = compiler(match &self.target {
                    Some(name) => self.selection.targets(&[name])?,
                    None => self.selection.refine_attached(&context, &module)?,
                })?;
                let program = device.load(&compiler, &module)?;
                Ok(self.with_binaries(&compiler, program, || compiler.compile_all(&module, Format::Binary)))
            }
            Language::LlvmIr => {
                let compiler =
                    compiler(self.selection.for_llvm_ir(self.target.as_slice(), &source, "compiling")?)?;
                let program = device.load_llvm_ir_named(&compiler, bytes, name)?;
                let assemble = || Ok(vec![compiler.compile_llvm_ir(bytes, name, Format::Binary)?]);
                Ok(self.with_binaries(&compiler, program, assemble))
            }
            Language::Ptx => {
                watch::stage(format!("loading {name}"));
                // A GPU takes older architectures' PTX with its own limits.
                let target = choose(match (&self.target, self.device) {
                    (Some(name), _) => self.selection.targets(&[name])?,
                    (None, DeviceName::Sim) => {
                        self.selection.refine(vec![Target::stated_in_ptx(bytes, name)?])?
                    }
                    (None, DeviceName::Cuda) => Vec::new(),
                })?;
                Ok((device.load_ptx(&target, bytes, name)?, Vec::new()))
            }
        }
    }

    fn with_binaries(
        &self,
        compiler: &Compiler,
        program: Program,
        assemble: impl FnOnce() -> std::result::Result<Vec<Compiled>, CompileError>,
    ) -> (Program, Vec<Compiled>) {
        let binaries = self.may_lack_registers(compiler.target(), &program).then(|| assemble().ok());
        (program, binaries.flatten().unwrap_or_default())
    }
}
