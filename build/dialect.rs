//! Builds the attribute dialect against the LLVM that melior uses.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

const PREFIX: &str = "MLIR_SYS_220_PREFIX";
const LLD_PREFIX: &str = "GPUTARGET_LLD_PREFIX";
/// Each file of instructions, with that of its names.
const MATRIX_DATA: [(&str, &str); 2] = [
    ("src/target/data/matrix.toml", "MmaNames.inc"),
    ("src/target/data/workgroup-matrix.toml", "WorkgroupMmaNames.inc"),
];

pub fn build(out: &Path) -> Result<(), String> {
    println!("cargo::rerun-if-changed=dialect");
    println!("cargo::rerun-if-env-changed={PREFIX}");
    println!("cargo::rerun-if-env-changed={LLD_PREFIX}");
    let config = env::var_os(PREFIX).map_or("llvm-config".into(), |p| Path::new(&p).join("bin/llvm-config"));
    let query = |flag: &str| {
        run(Command::new(&config).arg(flag))
            .map_err(|error| format!("{error}; install LLVM and MLIR 22 and set {PREFIX} to their prefix"))
    };
    let (bin, include, lib) = (query("--bindir")?, query("--includedir")?, query("--libdir")?);

    println!("cargo::rustc-env=GPUTARGET_LLVM_VERSION={}", query("--version")?);

    let tblgen = Path::new(&bin).join("mlir-tblgen");
    require(&tblgen, "mlir-22-tools")?;
    for (generator, file) in [("dialect", "Dialect"), ("enum", "Enums"), ("attrdef", "Attributes")] {
        for (part, suffix) in [("decls", "h"), ("defs", "cpp")] {
            run(Command::new(&tblgen)
                .args([&format!("--gen-{generator}-{part}"), "dialect/GpuTarget.td", "-I", &include, "-o"])
                .arg(out.join(format!("{file}.{suffix}.inc"))))?;
        }
    }
    for (data, names) in MATRIX_DATA {
        write_mma_names(data, &out.join(names)).map_err(|error| format!("{data}: {error}"))?;
    }

    // Homebrew keeps lld apart from LLVM.
    let lld = env::var_os(LLD_PREFIX).map(PathBuf::from).filter(|prefix| prefix.exists());
    let (lld_include, lld_lib) =
        lld.map_or((include.clone().into(), lib.into()), |p| (p.join("include"), p.join("lib")));
    require(&lld_include.join("lld/Common/Driver.h"), &format!("liblld-22-dev, or set {LLD_PREFIX}"))?;

    let mut compiler = cc::Build::new();
    for flag in query("--cxxflags")?.split_whitespace().filter(|flag| !flag.starts_with("-I")) {
        compiler.flag(flag);
    }
    compiler
        .cpp(true)
        .debug(false)
        .warnings(false)
        // MLIR's headers verify attributes under assertions, which a library must not abort on.
        .define("NDEBUG", None)
        .includes([Path::new(&include), &lld_include, out])
        .files(sources().map_err(|error| error.to_string())?)
        .try_compile("gputarget_dialect")
        .map_err(|error| format!("{error}; a C++17 compiler and libmlir-22-dev are needed"))?;
    println!("cargo::rustc-link-search=native={}", lld_lib.display());
    println!("cargo::rustc-link-lib=lldELF");
    println!("cargo::rustc-link-lib=lldCommon");
    if cfg!(feature = "cli") && env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        link_for_quick_start(&compiler)?;
        fs::write(out.join("unused_back_ends.rs"), unused_back_ends(&query("--targets-built")?))
            .map_err(|error| error.to_string())?;
    }
    Ok(())
}

fn sources() -> std::io::Result<Vec<PathBuf>> {
    let mut files =
        fs::read_dir("dialect")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "cpp"));
    files.sort();
    Ok(files)
}

/// Relocating LLVM's tables at each start would take a quarter of a small compile's time.
fn link_for_quick_start(compiler: &cc::Build) -> Result<(), String> {
    println!("cargo::rustc-link-arg-bins=-no-pie");
    // Puts LLVM's hundreds of static constructors on a few pages. GNU ld does so unasked, and only warns.
    println!("cargo::rustc-link-arg-bins=-Wl,-z,keep-text-section-prefix");
    // A huge page needs an address and a place in the file that agree.
    println!("cargo::rustc-link-arg-bins=-Wl,-z,max-page-size=0x200000");
    let archive = run(compiler.get_compiler().to_command().arg("-print-file-name=libstdc++.a"))?;
    if Path::new(&archive).exists() {
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,{archive},--no-whole-archive");
    }
    Ok(())
}

/// lld registers every back end of LLVM. Empty functions in their place keep those that the command never uses out of it.
fn unused_back_ends(built: &str) -> String {
    let host = match env::var("CARGO_CFG_TARGET_ARCH").as_deref() {
        Ok("x86_64") => "X86",
        Ok("aarch64") => "AArch64",
        _ => return String::new(),
    };
    // MLIR calls into SPIR-V's by other names too.
    let unused = built.split_whitespace().filter(|name| !["NVPTX", "AMDGPU", "SPIRV", host].contains(name));
    let empty = |name: &str| {
        ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"]
            .map(|part| format!("#[unsafe(no_mangle)]\nextern \"C\" fn LLVMInitialize{name}{part}() {{}}\n"))
    };
    unused.flat_map(empty).collect()
}

/// The dialect numbers matrix instructions by their place in the data file.
fn write_mma_names(data: &str, path: &Path) -> Result<(), Box<dyn std::error::Error>> {
    let data: toml::Table = fs::read_to_string(data)?.parse()?;
    let instructions = data.get("instruction").and_then(toml::Value::as_array).ok_or("no instructions")?;
    let quoted = |instruction: &toml::Value| Some(format!("{:?}", instruction.get("name")?.as_str()?));
    let names: Option<Vec<String>> = instructions.iter().map(quoted).collect();
    Ok(fs::write(path, names.ok_or("an instruction has no name")?.join(",\n"))?)
}

fn require(path: &Path, package: &str) -> Result<(), String> {
    match path.exists() {
        true => Ok(()),
        false => Err(format!("{} is missing; on Debian or Ubuntu install {package}", path.display())),
    }
}

fn run(command: &mut Command) -> Result<String, String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.output().map_err(|error| format!("cannot run {program}: {error}"))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).trim().into()),
        false => {
            Err(format!("{program} failed: {}", String::from_utf8_lossy(&output.stderr).replace('\n', " ")))
        }
    }
}
