//! `gputarget attr`.

use crate::{
    Result,
    files::{self, Source},
    select::Selection,
};
use gputarget::{Api, AttrForm, Target, TargetAttr, melior::Context};
use std::path::PathBuf;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    Native,
    Iree,
    Nvvm,
    Rocdl,
    Spirv,
}

#[derive(clap::Args)]
pub struct Attr {
    /// A GPU, an architecture, an AMD target ID, or `native`
    #[arg(required_unless_present = "from_iree")]
    target: Option<String>,
    /// Take the targets from IR that IREE printed, and print one on each line
    #[arg(long, value_name = "FILE", conflicts_with = "target")]
    from_iree: Option<PathBuf>,
    /// Whose attribute to print
    #[arg(long, value_enum, ignore_case = true, default_value = "native")]
    format: Form,
    #[command(flatten)]
    selection: Selection,
}

impl Attr {
    pub fn execute(mut self) -> Result {
        let context = crate::bare_context();
        for target in self.targets(&context)? {
            let form = match self.format {
                Form::Iree => {
                    files::print(TargetAttr::new(&context, &target)?.to_iree())?;
                    continue;
                }
                Form::Native => AttrForm::Native,
                Form::Nvvm => AttrForm::Nvvm,
                Form::Rocdl => AttrForm::Rocdl,
                Form::Spirv => AttrForm::Spirv,
            };
            files::print(target.to_attribute(&context, form)?)?;
        }
        Ok(())
    }

    fn targets(&mut self, context: &Context) -> Result<Vec<Target>> {
        let Some(path) = &self.from_iree else {
            let name = self.target.as_deref().unwrap_or_default();
            let target = self.selection.target(name)?;
            // SPIR-V is no form of CUDA or HIP, so asking for it means Vulkan.
            if matches!(
                (self.format, self.selection.catalogue.api, target.api()),
                (Form::Spirv, None, Api::Cuda | Api::Hip)
            ) {
                self.selection.catalogue.api = Some(Api::Vulkan);
                return self.selection.targets(&[name]);
            }
            return Ok(vec![target]);
        };
        let attributes =
            TargetAttr::from_iree(context, &String::from_utf8_lossy(&Source::read(path)?.bytes))?;
        self.selection
            .refine(attributes.iter().map(TargetAttr::to_target).collect::<std::result::Result<_, _>>()?)
    }
}
