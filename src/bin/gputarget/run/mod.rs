//! `gputarget run`.

mod arguments;
mod device;
mod excerpt;
mod exec;
mod load;
mod profile;
mod progress;

pub use exec::Exec;

use crate::{
    Result,
    compile::CodeOptions,
    files::{self, Source},
    select::Selection,
    table::join,
    watch,
};
use device::DeviceOptions;
use gputarget::{Argument, CompileOptions, Device, Kernel, Launch, Outcome};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Run {
    /// MLIR, LLVM IR or PTX; `-` is standard input
    file: PathBuf,
    /// The target; several are compared with each other [default: the input's own, or else the GPU]
    #[arg(long)]
    target: Vec<String>,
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
    /// The next argument: i32=5, 64xf32=1.5, 2x2xf32=1,2,3,4, 64xf32=random, @x.npy, null, same=0 or bytes=01ff
    #[arg(long)]
    arg: Vec<String>,
    #[command(flatten)]
    device: DeviceOptions,
    /// Print each line's memory transactions, and a bound on the time, instead of the buffers
    #[arg(long)]
    profile: bool,
    /// Print the profile's lines as JSON
    #[arg(long, requires = "profile")]
    json: bool,
    /// What argument N, counted from 0, must be after the run
    #[arg(long, value_name = "N=BUFFER")]
    expect: Vec<String>,
    /// How far a float may be from the expected one, times its magnitude where that is above 1
    #[arg(long, value_name = "T", default_value_t = 0.0, value_parser = tolerance)]
    tolerance: f64,
    /// Write the buffers to arg0.npy, ... in this folder instead of printing them
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    #[command(flatten)]
    code: CodeOptions,
    #[command(flatten)]
    selection: Selection,
}

fn tolerance(text: &str) -> std::result::Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|&value| value >= 0.0)
        .ok_or("expected a number that is zero or more, such as 1e-5")
}

fn sizes(text: &str) -> std::result::Result<[u32; 3], &'static str> {
    let given: Option<Vec<u32>> = text.split(',').map(|size| size.trim().parse().ok()).collect();
    let given =
        given.filter(|given| given.len() <= 3).ok_or("expected one to three numbers, separated by commas")?;
    Ok([0, 1, 2].map(|dim| given.get(dim).copied().unwrap_or(1)))
}

impl Run {
    pub fn execute(self) -> Result {
        let seed = self.device.seed();
        let mut given = arguments::read_all(&self.arg, seed)?;
        let expect = |text: &String| arguments::expectation(text, &given, seed, self.tolerance);
        let expected: Vec<_> = self.expect.iter().map(expect).collect::<Result<_>>()?;
        let (device, options, source) = (self.device()?, self.code.to_options()?, Source::read(&self.file)?);
        let targets: Vec<_> =
            if self.target.is_empty() { vec![None] } else { self.target.iter().map(Some).collect() };

        let (mut runs, mut failures) = (Vec::new(), Vec::new());
        for (number, &target) in (1..).zip(&targets) {
            let mut arguments =
                if number == targets.len() { std::mem::take(&mut given) } else { given.clone() };
            let on =
                target.filter(|_| targets.len() > 1).map(|name| format!("on {name}, ")).unwrap_or_default();
            match self.launch((&device, &options), &source, target, &mut arguments) {
                Ok(outcome) => {
                    runs.push(Finished { target: target.map_or("", String::as_str), on, outcome, arguments })
                }
                Err(error) if targets.len() == 1 => return Err(error),
                Err(error) => failures.push(format!("{on}{error}")),
            }
        }
        if failures.is_empty() {
            self.show(&source, &runs)?;
        }
        failures.extend(self.differences(&runs, &expected)?);
        if failures.is_empty() { Ok(()) } else { Err(failures.join("\nerror: ").into()) }
    }

    fn device(&self) -> Result<Device> {
        self.device.open().map(|device| if self.profile { device.with_profile() } else { device })
    }

    fn launch(
        &self,
        device: (&Device, &CompileOptions),
        source: &Source,
        target: Option<&String>,
        arguments: &mut [Argument],
    ) -> Result<Outcome> {
        let (program, assembled) = self.load(device, source, target)?;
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
        progress::showing(device.0, || program.launch(kernel, &launch, arguments)).map_err(|error| {
            let heading = target.filter(|_| self.target.len() > 1).map(|name| format!("on {name}:\n"));
            let (printed, error) = excerpt::explain(source, &heading.unwrap_or_default(), error);
            // The message is the error, whatever becomes of the output.
            let _ = files::print_bytes(printed.as_bytes());
            error
        })
    }

    /// The first target's text and buffers, and each one's profile.
    fn show(&self, source: &Source, runs: &[Finished]) -> Result {
        let Finished { outcome: Outcome { printed, .. }, arguments, .. } = &runs[0];
        if let Some(folder) = &self.save {
            buffers(arguments).try_for_each(|(index, buffer)| {
                files::write_with(&folder.join(format!("arg{index}.npy")), |file| buffer.write_npy(file))
            })?;
        }
        match printed.strip_suffix('\n').unwrap_or(printed) {
            _ if printed.is_empty() => {}
            text if self.json => files::note(text),
            text => files::print(text)?,
        }
        let profiles = runs.iter().filter_map(|run| Some((run.target, run.outcome.profile.as_ref()?)));
        if self.json {
            let lines: Vec<_> =
                profiles.flat_map(|(target, profile)| profile::json(target, profile)).collect();
            files::print(serde_json::to_string_pretty(&lines)?)
        } else if self.profile {
            let heading = |target: &str| if runs.len() > 1 { format!("{target}\n") } else { String::new() };
            files::print(join(
                profiles.map(|(target, it)| heading(target) + &profile::tables(source, it)),
                "\n\n",
            ))
        } else {
            buffers(arguments)
                .filter(|_| self.save.is_none())
                .try_for_each(|(_, buffer)| files::print(buffer))
        }
    }

    /// Compares each run with what is expected, and with the first run.
    fn differences(&self, runs: &[Finished], expected: &[(usize, Argument)]) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for (number, Finished { on, arguments, .. }) in runs.iter().enumerate() {
            let stated =
                expected.iter().map(|(index, buffer)| (*index, buffer, "what is expected".to_owned()));
            let of_first = buffers(&runs[0].arguments)
                .filter(|(index, _)| number > 0 && expected.iter().all(|it| it.0 != *index));
            let of_first =
                of_first.map(|(index, buffer)| (index, buffer, format!("that on {}", runs[0].target)));
            for (index, buffer, what) in stated.chain(of_first) {
                let difference = arguments[index].difference_from(buffer, self.tolerance)?;
                found.extend(
                    difference.map(|difference| format!("{on}argument {index} is not {what}: {difference}")),
                );
            }
        }
        Ok(found)
    }
}

/// A launch on one target.
struct Finished<'r> {
    target: &'r str,
    /// What a message about it starts with.
    on: String,
    outcome: Outcome,
    arguments: Vec<Argument>,
}

fn buffers(arguments: &[Argument]) -> impl Iterator<Item = (usize, &Argument)> {
    arguments.iter().enumerate().filter(|(_, argument)| argument.shape().is_some())
}
