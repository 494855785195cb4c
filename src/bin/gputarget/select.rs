//! The options that turn a name into a target.

use crate::{Result, files::Source, language::Language, table::join};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use gputarget::{
    Api, CompileError, CudaVersion, Database, LowerError, Target, TargetAttr,
    melior::{
        Context,
        ir::{
            Attribute, Module, OperationRef,
            operation::{OperationLike, WalkOrder, WalkResult},
        },
    },
};
use std::{borrow::Cow, path::PathBuf};
use strum::VariantNames;

#[derive(clap::Args)]
pub struct Catalogue {
    /// The API to target [default: the vendor's own]
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(Api::VARIANTS).try_map(|name| name.parse::<Api>()))]
    pub api: Option<Api>,
    /// A TOML file that adds or overrides targets; may be repeated
    #[arg(long, value_name = "FILE")]
    targets_file: Vec<PathBuf>,
}

impl Catalogue {
    pub fn database(&self) -> Result<Cow<'static, Database>> {
        let mut database = Cow::Borrowed(Database::builtin());
        self.targets_file.iter().try_for_each(|path| database.to_mut().add_file(path))?;
        Ok(database)
    }
}

#[derive(clap::Args)]
pub struct Selection {
    #[command(flatten)]
    pub catalogue: Catalogue,
    /// Features to add, separated by commas, such as +ptx84 or -xnack
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    features: Option<String>,
    /// The subgroup size, where the processor has a choice
    #[arg(long, value_name = "32|64")]
    wave: Option<u32>,
    /// The CUDA toolkit or driver that must accept the output
    #[arg(long, value_name = "VERSION")]
    cuda: Option<CudaVersion>,
}

impl Selection {
    pub fn target(&self, name: &str) -> Result<Target> {
        Ok(self.targets(&[name])?.remove(0))
    }

    pub fn targets(&self, names: &[impl AsRef<str>]) -> Result<Vec<Target>> {
        let database = self.catalogue.database()?;
        let look_up = |name: &str| -> Result<Target> {
            let native = name.trim().eq_ignore_ascii_case("native").then(Target::native).transpose()?;
            Ok(match (native, self.catalogue.api) {
                (Some(native), Some(api)) if api != native.api() => {
                    database.get_for_api(native.name(), api)?
                }
                (Some(native), _) => native,
                (None, Some(api)) => database.get_for_api(name, api)?,
                (None, None) => database.get(name)?,
            })
        };
        self.refine(names.iter().map(|name| look_up(name.as_ref())).collect::<Result<_>>()?)
    }

    /// Applies the options. Among several targets, `--cuda` is for those of NVIDIA.
    pub fn refine(&self, targets: Vec<Target>) -> Result<Vec<Target>> {
        let has_cuda = targets.iter().any(|target| target.api() == Api::Cuda);
        let refine = |mut target: Target| -> Result<Target> {
            if let Some(api) = self.catalogue.api.filter(|&api| api != target.api()) {
                return Err(format!(
                    "the input's target {target} is for {}, not {api}; name a target",
                    target.api()
                )
                .into());
            }
            if let Some(features) = &self.features {
                target = target.with_features(features)?;
            }
            if let Some(size) = self.wave {
                target = target.with_subgroup_size(size)?;
            }
            Ok(match self.cuda.filter(|_| target.api() == Api::Cuda || !has_cuda) {
                Some(cuda) => target.with_cuda(cuda)?,
                None => target,
            })
        };
        targets.into_iter().map(refine).collect()
    }

    /// The targets of these names, or else those that LLVM IR states.
    pub fn for_llvm_ir(&self, names: &[impl AsRef<str>], source: &Source) -> Result<Vec<Target>> {
        // It is read in any case, because only this reading is watched for endless loops.
        let stated =
            source.parse_then("compiling", || Target::stated_in_llvm_ir(&source.bytes, &source.name));
        match stated {
            Err(error @ CompileError::Llvm(_)) => Err(error.into()),
            _ if !names.is_empty() => self.targets(names),
            stated => self.refine(stated?),
        }
    }

    /// Applies the options to the module's own attributes, and returns their targets.
    pub fn refine_attached(&self, context: &Context, module: &Module) -> Result<Vec<Target>> {
        let mut found = Vec::new();
        module.as_operation().walk(WalkOrder::PreOrder, |operation| {
            found.extend(stated_target(operation).map(Target::from_attribute));
            WalkResult::Advance
        });
        let targets = self.refine(found.into_iter().collect::<std::result::Result<_, _>>()?)?;
        let attributes: Vec<_> = targets
            .iter()
            .map(|target| TargetAttr::new(context, target))
            .collect::<std::result::Result<_, _>>()?;
        let mut attributes = attributes.into_iter();
        module.as_operation().walk(WalkOrder::PreOrder, |operation| {
            if stated_target(operation).is_some() {
                attributes.next().into_iter().for_each(|attribute| attribute.attach(&operation));
            }
            WalkResult::Advance
        });
        Ok(targets)
    }
}

/// An operation's own attribute, or else upstream's on a `gpu.module` that none of ours covers.
fn stated_target<'c>(operation: OperationRef<'c, '_>) -> Option<Attribute<'c>> {
    let own = operation.attribute(TargetAttr::NAME).ok().filter(|&own| TargetAttr::try_from(own).is_ok());
    let is_bare_module = || {
        operation.name().as_string_ref().as_str() == Ok("gpu.module")
            && TargetAttr::enclosing(&operation).is_none()
    };
    own.or_else(|| operation.attribute("targets").ok().filter(|_| is_bare_module()))
}

/// The target of an input that has one module, or of a run.
pub fn only_target(mut targets: Vec<Target>, source: &Source) -> Result<Target> {
    targets.dedup();
    match (&targets[..], source.language) {
        ([target], _) => Ok(target.clone()),
        ([], Language::Mlir) => Err(LowerError::NoTarget(source.name.clone()).into()),
        ([], _) => Err(format!(
            "no target for {}; name one with `--target`, or give its kernels a `target-cpu`",
            source.name
        )
        .into()),
        (several, _) => {
            Err(format!("the input has several targets ({}); choose one with --target", join(several, ", "))
                .into())
        }
    }
}
