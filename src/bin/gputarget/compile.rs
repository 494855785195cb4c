//! `gputarget compile`.

use crate::{
    Result, description,
    files::{self, Source},
    language::Language,
    naming::Naming,
    report::label,
    select::{Selection, only_target},
};
use clap::error::ErrorKind;
use gputarget::{
    CompileError, CompileOptions, Compiled, Compiler, Format, MemRefAbi, OptLevel, Target, Toolkit,
    compiling::{CodeObject, DeviceLibrary},
    melior::{Context, ir::Module},
    parse_module,
};
use std::{
    collections::HashSet,
    io::IsTerminal,
    path::{Path, PathBuf},
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

#[derive(clap::Args)]
pub struct CodeOptions {
    /// The optimisation level
    #[arg(short = 'O', value_name = "0..3", default_value_t = 3, value_parser = clap::value_parser!(u8).range(0..=3))]
    level: u8,
    /// Allow approximate math, and reordering and fusing of float arithmetic
    #[arg(long)]
    fast_math: bool,
    /// Let a multiply and an add fuse, and nothing else
    #[arg(long)]
    fuse: bool,
    /// Treat f32 denormals as zero
    #[arg(long)]
    ftz: bool,
    /// Pass each memref as one pointer
    #[arg(long)]
    bare_ptr: bool,
    /// Write line tables, for debuggers and profilers
    #[arg(short = 'g')]
    line_tables: bool,
    /// The version of AMD's code objects; 5 suits ROCm before 6.3 [default: 6]
    #[arg(long, value_enum, value_name = "5|6")]
    code_object: Option<CodeObjectVersion>,
    /// A device library of your own, as LLVM IR or bitcode; may be repeated
    #[arg(long, value_name = "FILE")]
    link: Vec<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CodeObjectVersion {
    #[value(name = "5")]
    V5,
    #[value(name = "6")]
    V6,
}

impl CodeOptions {
    pub fn to_options(&self) -> Result<CompileOptions> {
        let mut options = CompileOptions::default()
            .with_opt_level([OptLevel::O0, OptLevel::O1, OptLevel::O2, OptLevel::O3][usize::from(self.level)])
            .with_fast_math(self.fast_math)
            .with_fuse(self.fuse)
            .with_flush_denormals(self.ftz)
            .with_line_tables(self.line_tables)
            .with_memrefs(if self.bare_ptr { MemRefAbi::BarePointer } else { MemRefAbi::Descriptor })
            .with_toolkit(Toolkit::from_environment());
        options.code_object = self.code_object.map(|version| match version {
            CodeObjectVersion::V5 => CodeObject::V5,
            CodeObjectVersion::V6 => CodeObject::V6,
        });
        for path in &self.link {
            let source = Source::read(path)?;
            if source.language != Language::LlvmIr {
                return Err(format!("{} is not LLVM IR; make it with `clang -emit-llvm`", source.name).into());
            }
            // Only this reading is watched for endless loops.
            let read =
                source.parse_then("linking", || Target::stated_in_llvm_ir(&source.bytes, &source.name));
            if let Err(error @ CompileError::Llvm(_)) = read {
                return Err(error.into());
            }
            options = options.with_library(DeviceLibrary::new(source.name, source.bytes));
        }
        Ok(options)
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Emit {
    /// The LLVM dialect
    Mlir,
    /// LLVM IR, linked and optimised
    Llvm,
    /// PTX or AMDGPU assembly
    Asm,
    /// A cubin or a code object
    Bin,
}

#[derive(clap::Args)]
pub struct Compile {
    /// MLIR or LLVM IR, as text or binary; `-` is standard input
    file: PathBuf,
    /// A target; may be repeated [default: the module's own attribute]
    #[arg(long)]
    target: Vec<String>,
    /// What to produce
    #[arg(long, value_enum, ignore_case = true, default_value = "asm")]
    emit: Emit,
    /// The output file, or the folder for several targets or modules
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Show each kernel's registers, spills, stack, shared memory and occupancy
    #[arg(long)]
    report: bool,
    /// Print what a runtime needs to launch each kernel; the code goes only to -o
    #[arg(long)]
    json: bool,
    /// The dynamic shared memory of a workgroup, for the report's occupancy
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    shared: u32,
    #[command(flatten)]
    code: CodeOptions,
    #[command(flatten)]
    selection: Selection,
}

/// The code that was asked for, and the binaries that a report is read from.
#[derive(Default)]
struct Products {
    outputs: Vec<Compiled>,
    binaries: Vec<Compiled>,
}

/// One thread's copy of the source.
enum Input<'s> {
    Mlir(&'static Context, Module<'static>),
    /// Each compile reads it anew.
    LlvmIr(&'s Source),
}

impl<'s> Input<'s> {
    fn parse(source: &'s Source) -> Result<Self> {
        match source.language {
            Language::Mlir => {
                // The process ends sooner than a context is freed.
                let context = &*Box::leak(Box::new(crate::bare_context()));
                Ok(Self::Mlir(context, parse_module(context, &source.bytes, &source.name)?))
            }
            Language::LlvmIr => Ok(Self::LlvmIr(source)),
            Language::Ptx => {
                Err(format!("{} is PTX, which only `run` takes; ptxas makes a cubin of it", source.name)
                    .into())
            }
        }
    }
}

impl Compile {
    pub fn execute(self) -> Result {
        let (options, source) = (self.code.to_options()?, Source::read(&self.file)?);
        let input = source.parse_then("compiling", || Input::parse(&source));
        let (targets, input) = (self.targets(&source)?, input?);
        let Products { outputs, binaries } = if targets.is_empty() {
            self.compile(&input, None, options)
        } else {
            self.compile_each(&source, &input, &targets, &options)
        }?;
        let report = (self.report && !self.json).then(|| crate::report::render(&binaries));
        for output in &outputs {
            let language = Naming::of(output.target())?.assembly_language;
            for kernel in output.kernels().iter().filter(|kernel| kernel.symbol != kernel.name) {
                let (name, symbol) = (kernel.name.escape_debug(), &kernel.symbol);
                files::note(format!(
                    "note: {language} forbids the name `{name}`, so the kernel is `{symbol}`"
                ));
            }
        }
        let written = match (self.output.as_deref().filter(|path| *path != "-"), &outputs[..]) {
            (Some(path), [only]) if !path.is_dir() && !path.to_string_lossy().ends_with('/') => {
                files::write(path, only.bytes()).map(|()| vec![path.into()])?
            }
            (Some(folder), _) => write_each(folder, &outputs)?,
            (None, _) if self.json && self.output.is_some() => {
                return Err(usage("--json takes standard output; name a file for the code with -o"));
            }
            (None, _) if self.json => Vec::new(),
            (None, [only]) if only.text().is_some() || !std::io::stdout().is_terminal() => {
                report.iter().for_each(files::note);
                return files::print_bytes(only.bytes());
            }
            (None, _) if self.report => Vec::new(),
            (None, [_]) => return Err(usage("a binary is not for the terminal; name a file with -o")),
            (None, several) => {
                return Err(usage(&format!(
                    "there are {} outputs; name a folder for them with -o",
                    several.len()
                )));
            }
        };
        if self.json {
            let file = |index| written.get(index).map(PathBuf::as_path);
            let kernels =
                binaries.iter().enumerate().flat_map(|(index, it)| description::kernels(it, file(index)));
            return files::print(serde_json::to_string_pretty(&kernels.collect::<Result<Vec<_>>>()?)?);
        }
        report.map_or(Ok(()), files::print)
    }

    /// None where each module of MLIR is to take its own.
    fn targets(&self, source: &Source) -> Result<Vec<Target>> {
        if source.language != Language::LlvmIr {
            return self.selection.targets(&self.target);
        }
        let targets = self.selection.for_llvm_ir(&self.target, source)?;
        Ok(if self.target.is_empty() { vec![only_target(targets, source)?] } else { targets })
    }

    /// Compiles for one target on each processor.
    fn compile_each(
        &self,
        source: &Source,
        input: &Input,
        targets: &[Target],
        options: &CompileOptions,
    ) -> Result<Products> {
        let next = AtomicUsize::new(0);
        let results: Vec<OnceLock<Result<Products>>> = targets.iter().map(|_| OnceLock::new()).collect();
        let work = |input: &Input| {
            while let Some((index, target)) = Some(next.fetch_add(1, Ordering::Relaxed))
                .and_then(|index| Some((index, targets.get(index)?)))
            {
                results[index].get_or_init(|| self.compile(input, Some(target), options.clone()));
            }
        };
        thread::scope(|scope| {
            for _ in 1..thread::available_parallelism().map_or(1, usize::from).min(targets.len()) {
                // The threads that did start take over the work of one that did not.
                let _ =
                    crate::deep_thread().spawn_scoped(scope, || Input::parse(source).map(|own| work(&own)));
            }
            work(input);
        });
        let mut all = Products::default();
        for (target, result) in targets.iter().zip(results.into_iter().filter_map(OnceLock::into_inner)) {
            let products = result.map_err(|error| {
                if targets.len() > 1 { format!("for {target}: {error}").into() } else { error }
            })?;
            all.outputs.extend(products.outputs);
            all.binaries.extend(products.binaries);
        }
        Ok(all)
    }

    fn compile(&self, input: &Input, target: Option<&Target>, options: CompileOptions) -> Result<Products> {
        let options = options.with_dynamic_shared_bytes(self.shared);
        let compiler = target.map(|target| Compiler::with_options(target, options.clone())).transpose()?;
        if let (Input::Mlir(context, module), None) = (input, &compiler) {
            self.selection.refine_attached(context, module)?;
        }
        let compile = |format| match (input, &compiler) {
            (Input::Mlir(_, module), Some(compiler)) => compiler.compile_all(module, format),
            (Input::Mlir(_, module), None) => Compiler::compile_attached(module, format, &options),
            (Input::LlvmIr(source), _) => compiler
                .iter()
                .map(|compiler| compiler.compile_llvm_ir(&source.bytes, &source.name, format))
                .collect(),
        };
        let outputs = compile(match self.emit {
            Emit::Mlir => Format::Mlir,
            Emit::Llvm => Format::LlvmIr,
            Emit::Asm => Format::Assembly,
            Emit::Bin => Format::Binary,
        })?;
        let binaries = match (self.report || self.json, self.emit) {
            (false, _) => Vec::new(),
            (true, Emit::Bin) => outputs.clone(),
            (true, _) => compile(Format::Binary)?,
        };
        Ok(Products { outputs, binaries })
    }
}

fn usage(message: &str) -> Box<clap::Error> {
    Box::new(clap::Error::raw(ErrorKind::MissingRequiredArgument, format!("{message}\n")))
}

/// Names each file `module.target.extension`.
fn write_each(folder: &Path, outputs: &[Compiled]) -> Result<Vec<PathBuf>> {
    files::create_folder(folder)?;
    let plain = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric() && !"_+-".contains(c), "_");
    let (mut taken, mut paths) = (HashSet::new(), Vec::new());
    for output in outputs {
        let extension = Naming::of(output.target())?.extension(output.format())?;
        let stem = format!("{}.{}", plain(output.name()), plain(&label(output.target())));
        let mut names = [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}.{number}")));
        let name = names.find(|name| taken.insert(name.to_lowercase())).unwrap_or_default();
        files::write(paths.push_mut(folder.join(format!("{name}.{extension}"))), output.bytes())?;
    }
    Ok(paths)
}
