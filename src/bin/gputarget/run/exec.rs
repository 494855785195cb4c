//! `gputarget exec`.

use super::{arguments, device::DeviceOptions, excerpt};
use crate::{
    Result,
    compile::CodeOptions,
    files::{self, Source},
    language::Language,
    select::{Selection, only_target},
    watch,
};
use gputarget::{Argument, Compiler, parse_module};
use std::{
    io::{self, Write},
    path::PathBuf,
};

#[derive(clap::Args)]
pub struct Exec {
    /// MLIR with host code; `-` is standard input
    file: PathBuf,
    /// The target [default: the module's own, or else the GPU]
    #[arg(long)]
    target: Option<String>,
    /// The host function to run
    #[arg(long, value_name = "NAME", default_value = "main")]
    entry: String,
    /// Its next argument, spelled as for `run`
    #[arg(long)]
    arg: Vec<String>,
    #[command(flatten)]
    device: DeviceOptions,
    #[command(flatten)]
    code: CodeOptions,
    #[command(flatten)]
    selection: Selection,
}

/// Keeps its error, since that of a closed pipe ends the command quietly.
struct Output(Result);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.is_ok() {
            self.0 = files::stream(|output| output.write_all(bytes));
        }
        if self.0.is_ok() { Ok(bytes.len()) } else { Err(io::ErrorKind::Other.into()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Exec {
    pub fn execute(self) -> Result {
        let mut given = arguments::read_all(&self.arg, self.device.seed())?;
        let (device, options, source) =
            (self.device.open()?, self.code.to_options()?, Source::read(&self.file)?);
        if source.language != Language::Mlir {
            return Err(format!(
                "{} is not MLIR, so it has no host code; launch its kernels with `gputarget run`",
                source.name
            )
            .into());
        }
        let context = crate::bare_context();
        let module =
            source.parse_then("compiling", || parse_module(&context, &source.bytes, &source.name))?;
        let mut targets = match &self.target {
            Some(name) => self.selection.targets(&[name])?,
            None => self.selection.refine_attached(&context, &module)?,
        };
        if targets.is_empty() {
            targets = self.selection.refine(device.target()?.into_iter().collect())?;
        }
        let (compiler, mut output) =
            (Compiler::with_options(&only_target(targets, &source)?, options)?, Output(Ok(())));
        let entry = self.entry.trim().trim_start_matches('@');
        watch::host_code(format!("running `{entry}` of {}", source.name));
        // SAFETY: running the user's code is what this command is for.
        let executed = super::progress::showing(&device, || unsafe {
            device.execute(&compiler, &module, entry, &mut given, &mut io::LineWriter::new(&mut output))
        });
        output.0?;
        let executed = executed.map_err(|error| excerpt::explain(&source, "", error).1)?;
        let buffers = given.iter().filter(|argument: &&Argument| argument.shape().is_some());
        executed.results.iter().chain(buffers).try_for_each(files::print)
    }
}
