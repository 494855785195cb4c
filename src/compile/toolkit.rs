//! Finding ptxas and the device libraries.

use super::{CompileError, folders::expand};
use crate::target::CudaVersion;
use std::{
    collections::HashSet,
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, OnceLock},
};

/// A file that compiling may need besides LLVM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum ToolkitPart {
    /// NVIDIA's assembler, for cubins.
    Ptxas,
    /// NVIDIA's math library.
    Libdevice,
    /// AMD's math library.
    Ocml,
    /// AMD's runtime library, for `printf` and assertions.
    Ockl,
}

impl ToolkitPart {
    /// How to get it.
    pub fn advice(self) -> &'static str {
        match self {
            Self::Ptxas | Self::Libdevice => {
                "install the CUDA toolkit and set CUDA_HOME, or run \
                 `pip install --no-deps --target ~/.local/share/gputarget nvidia-cuda-nvcc nvidia-nvvm nvidia-cuda-nvcc-cu12`"
            }
            Self::Ocml | Self::Ockl => {
                "install ROCm and set ROCM_PATH, or install the package `rocm-device-libs` from conda-forge or Debian"
            }
        }
    }

    /// Where it is under a toolkit, a pip target, an environment or `/usr`.
    fn places(self) -> Vec<String> {
        let under = |folders: &[&str], file: &str| -> Vec<String> {
            folders.iter().map(|folder| format!("{folder}/{file}")).collect()
        };
        let (installed, in_wheels) = match self {
            Self::Ptxas => (under(&[""], "bin/ptxas"), under(&CUDA_WHEELS, "bin/ptxas")),
            Self::Libdevice => {
                (under(&LIBDEVICE, "libdevice.10.bc"), under(&CUDA_WHEELS, "nvvm/libdevice/libdevice.10.bc"))
            }
            Self::Ocml | Self::Ockl => {
                let file = format!("{self}.bc");
                let debian_12 = format!("lib/{}-linux-gnu/amdgcn/bitcode", env::consts::ARCH);
                ([under(&ROCM, &file), under(&[&debian_12], &file)].concat(), under(&ROCM_WHEELS, &file))
            }
        };
        let in_python = in_wheels.iter().flat_map(|place| under(&PYTHON_PACKAGES, place));
        installed.into_iter().chain(in_python).collect()
    }
}

const LIBDEVICE: [&str; 3] = [
    "nvvm/libdevice",                    // NVIDIA's installers, conda's cuda-nvvm
    "lib/nvidia-cuda-toolkit/libdevice", // Debian, Ubuntu
    "lib",                               // conda's cudatoolkit
];
const ROCM: [&str; 11] = [
    "",
    "amdgcn/bitcode",                                 // ROCm 5 to 7
    "lib/amdgcn/bitcode",                             // conda-forge
    "lib/llvm/amdgcn/bitcode",                        // TheRock
    "lib/llvm/lib/clang/*/lib/amdgcn/bitcode",        // ROCm 6.2 and later, without the link above
    "lib/llvm-*/lib/clang/*/amdgcn/bitcode",          // Debian 13, Ubuntu
    "lib64/rocm/llvm/lib/clang/*/lib/amdgcn/bitcode", // Fedora, from the latest to the oldest
    "lib64/rocm/llvm/lib/clang/*/amdgcn/bitcode",
    "lib/clang/*/amdgcn/bitcode",
    "lib64/amdgcn/bitcode",
    "lib/clang/*/lib/amdgcn/bitcode", // clang's own folder, under an LLVM prefix
];
const CUDA_WHEELS: [&str; 2] = ["nvidia/cu*", "nvidia/cuda_nvcc"];
const ROCM_WHEELS: [&str; 2] =
    ["_rocm_sdk_core/lib/llvm/amdgcn/bitcode", "_rocm_sdk_core/lib/llvm/lib/clang/*/lib/amdgcn/bitcode"];
/// The first is for `pip install --target`.
const PYTHON_PACKAGES: [&str; 4] =
    ["", "lib/python*/site-packages", "lib64/python*/site-packages", "lib/python*/dist-packages"];

/// The folders in which toolkit parts are looked for, in order.
#[derive(Clone, Debug)]
#[doc(alias("CUDA_HOME", "ROCM_PATH"))]
pub struct Toolkit {
    roots: Vec<PathBuf>,
    assemblers: Arc<OnceLock<Vec<(PathBuf, CudaVersion)>>>,
}

impl Toolkit {
    /// The folders that the environment names, then the usual ones. `docs/getting-started.md` lists them.
    pub fn from_environment() -> Self {
        const VARIABLES: [&str; 9] = [
            "CUDA_HOME",
            "CUDA_PATH",
            "CUDA_ROOT",
            "HIP_DEVICE_LIB_PATH",
            "ROCM_PATH",
            "ROCM_HOME",
            "ROCM_ROOT",
            "GPUTARGET_TOOLCHAIN",
            "CONDA_PREFIX",
        ];
        let named = |name: &str| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let program = env::current_exe().unwrap_or_default();
        // A program built in a checkout finds what `make` installed there.
        let checkout = program
            .ancestors()
            .find(|folder| folder.ends_with("target"))
            .map(|target| target.with_file_name(".toolchain"));
        let in_home = |folder: &str| env::home_dir().map(|home| home.join(folder));
        let prefix_of = |program: &str| {
            Some(which::which(program).ok()?.canonicalize().ok()?.parent()?.parent()?.to_owned())
        };
        let usual = ["/usr/local/cuda", "/opt/cuda", "/opt/rocm", "/usr"].map(PathBuf::from);
        let versioned = ["usr/local/cuda-*", "opt/rocm-*", "opt/rocm/core-*"];
        Self::in_folders(
            (VARIABLES.into_iter().filter_map(named))
                .chain(checkout)
                .chain(in_home(".local/share/gputarget"))
                .chain(prefix_of("ptxas"))
                .chain(usual)
                .chain(["DEVICE_LIB_PATH", "HIP_PATH", "VIRTUAL_ENV"].into_iter().filter_map(named))
                .chain(prefix_of("hipcc"))
                .chain(versioned.into_iter().flat_map(|pattern| expand(Path::new("/"), pattern)))
                .chain(prefix_of("python3"))
                .chain(in_home(".local"))
                .chain(["/usr/local".into()]),
        )
    }

    /// Only these folders.
    pub fn in_folders(folders: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        let mut roots = Vec::new();
        for folder in folders.into_iter().map(Into::into) {
            if !roots.contains(&folder) {
                roots.push(folder);
            }
        }
        Self { roots, assemblers: Arc::default() }
    }

    /// The folders that are searched.
    pub fn folders(&self) -> &[PathBuf] {
        &self.roots
    }

    /// Every copy of a part, the preferred one first.
    pub fn find(&self, part: ToolkitPart) -> impl Iterator<Item = PathBuf> {
        let (places, mut seen) = (part.places(), HashSet::new());
        let in_root = move |root| places.clone().into_iter().flat_map(move |place| expand(root, &place));
        // Links give one file several paths, as /usr/local/cuda and a virtual environment's lib64 do.
        let is_new =
            move |path: &PathBuf| path.is_file() && path.canonicalize().is_ok_and(|real| seen.insert(real));
        self.roots.iter().map(PathBuf::as_path).flat_map(in_root).filter(is_new)
    }

    /// Each ptxas that runs, with its release.
    pub fn assemblers(&self) -> &[(PathBuf, CudaVersion)] {
        let with_version = |path: PathBuf| {
            let output = Command::new(&path).arg("--version").output().ok()?.stdout;
            let version =
                String::from_utf8_lossy(&output).split_once("release ")?.1.split(',').next()?.parse().ok()?;
            Some((path, version))
        };
        self.assemblers.get_or_init(|| self.find(ToolkitPart::Ptxas).filter_map(with_version).collect())
    }

    pub(super) fn missing(&self, part: ToolkitPart, name: String, needed_for: String) -> CompileError {
        CompileError::Missing {
            kind: part,
            part: name,
            needed_for,
            advice: part.advice(),
            looked_in: self.roots.clone(),
        }
    }
}
