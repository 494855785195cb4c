//! CUDA releases and the PTX ISA versions that they accept.

use super::{
    error::TargetError,
    layer::{serde_as_text, table},
};
use std::{fmt, str::FromStr, sync::LazyLock};

macro_rules! version {
    ($(#[$meta:meta])* $name:ident, $prefix:literal, $example:literal) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name {
            major: u8,
            minor: u8,
        }

        impl $name {
            /// The version `major.minor`.
            pub const fn new(major: u8, minor: u8) -> Self {
                Self { major, minor }
            }

            /// The number before the dot.
            pub const fn major(self) -> u8 {
                self.major
            }

            /// The number after the dot.
            pub const fn minor(self) -> u8 {
                self.minor
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write!(f, "{}.{}", self.major, self.minor)
            }
        }

        impl FromStr for $name {
            type Err = TargetError;

            fn from_str(text: &str) -> Result<Self, TargetError> {
                let (major, minor) = major_minor(text, $prefix)
                    .ok_or_else(|| TargetError::syntax(text, $example))?;
                Ok(Self { major, minor })
            }
        }

        serde_as_text!($name);
    };
}

/// Reads `12`, `12.4`, `V12.4.131` or `CUDA 12.4`.
fn major_minor(text: &str, prefix: &str) -> Option<(u8, u8)> {
    let text = text.trim().to_lowercase();
    let digits = text.strip_prefix(prefix).unwrap_or(&text).trim_start_matches([' ', '-', 'v']);
    let parts: Vec<u32> = digits.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let (major, minor) = match parts[..] {
        [major] => (major, 0),
        [major, minor] | [major, minor, _] => (major, minor),
        _ => return None,
    };
    Some((major.try_into().ok()?, minor.try_into().ok()?))
}

version! {
    /// A release of the CUDA toolkit, or the newest one that a driver supports.
    ///
    /// ```
    /// use gputarget::{CudaVersion, PtxVersion};
    ///
    /// let cuda: CudaVersion = "12.4.1".parse()?;
    /// assert_eq!(cuda.max_ptx(), Some(PtxVersion::new(8, 4)));
    /// # Ok::<(), gputarget::TargetError>(())
    /// ```
    CudaVersion, "cuda", "a CUDA version such as 12.4"
}

version! {
    /// A version of the PTX instruction set.
    PtxVersion, "ptx", "a PTX version such as 8.4"
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Releases {
    new_launch_api: CudaVersion,
    fatbin_register_end: CudaVersion,
    releases: Vec<(CudaVersion, PtxVersion)>,
}

static CUDA: LazyLock<Releases> = LazyLock::new(|| table!("cuda"));

impl CudaVersion {
    /// Every release in the database, oldest first.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> {
        CUDA.releases.iter().map(|&(cuda, _)| cuda)
    }

    /// The highest PTX version that the release accepts. A release newer than
    /// the database accepts at least what the newest known one does; a version
    /// that never was a release has none.
    pub fn max_ptx(self) -> Option<PtxVersion> {
        let &(newest, newest_ptx) = CUDA.releases.last()?;
        let exact = CUDA.releases.iter().find(|(cuda, _)| *cuda == self);
        exact.map(|&(_, ptx)| ptx).or((self > newest).then_some(newest_ptx))
    }

    /// The same for a driver, which may report any version. It accepts what the last release before it does.
    #[cfg(feature = "mlir")]
    pub(crate) fn max_ptx_of_driver(self) -> Option<PtxVersion> {
        Self::all().rfind(|&known| known <= self)?.max_ptx()
    }

    /// Whether host code launches kernels through `cudaLaunchKernel`.
    pub fn uses_new_launch_api(self) -> bool {
        self >= CUDA.new_launch_api
    }

    /// Whether host code must call `__cudaRegisterFatBinaryEnd`.
    pub fn uses_fatbin_register_end(self) -> bool {
        self >= CUDA.fatbin_register_end
    }
}

impl PtxVersion {
    /// The oldest CUDA release in the database that accepts this version.
    pub fn first_cuda(self) -> Option<CudaVersion> {
        CUDA.releases.iter().find(|(_, ptx)| *ptx >= self).map(|&(cuda, _)| cuda)
    }

    /// The LLVM feature that selects this version, such as `+ptx84`.
    pub fn feature(self) -> String {
        format!("+ptx{}{}", self.major, self.minor)
    }

    pub(crate) fn from_feature(feature: &str) -> Option<Self> {
        let number: u8 = feature.strip_prefix("+ptx")?.parse().ok()?;
        Some(Self::new(number / 10, number % 10))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_has_one_to_three_numbers_that_fit() {
        let read = |text| major_minor(text, "cuda");
        assert_eq!(["12", "V12.4.131", " CUDA 12.10"].map(read), [(12, 0), (12, 4), (12, 10)].map(Some));
        assert_eq!(["", "12.", "12.4.1.1", "256.0", "ptx 8.4"].map(read), [None; 5]);
    }

    #[test]
    fn only_a_release_past_the_newest_borrows_its_ptx_version() {
        let newest = CudaVersion::all().next_back().unwrap();
        assert_eq!(CudaVersion::new(99, 0).max_ptx(), newest.max_ptx());
        assert_eq!(CudaVersion::new(11, 9).max_ptx(), None);
    }
}
