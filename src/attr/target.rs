use super::{AttrError, TargetChipAttr, TargetWgpAttr, attribute_type, ffi, nullable, text_of};
use crate::{
    ffi::string_ref,
    ir::{Cx, Op, OpExt},
    target::{Target, TargetError},
};
use melior::{
    Context,
    ir::{Attribute, AttributeLike, operation::OperationLike},
};

attribute_type! {
    /// `#gputarget.target`: a [`Target`] as an MLIR attribute.
    ///
    /// ```
    /// use gputarget::{Target, TargetAttr};
    /// use melior::{Context, ir::{Location, Module}};
    ///
    /// let context = Context::new();
    /// let module = Module::new(Location::unknown(&context));
    /// let target: Target = "mi300x".parse()?;
    /// TargetAttr::new(&context, &target)?.attach(&module.as_operation());
    ///
    /// let found = TargetAttr::enclosing(&module.as_operation()).expect("it was attached");
    /// assert_eq!(found.wgp().max_workgroup_memory_bytes(), 65536);
    /// assert_eq!(found.to_target()?, target);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    TargetAttr, "target", is_target
}

fn is_target(attribute: Attribute) -> bool {
    // SAFETY: the attribute is alive.
    unsafe { ffi::gputargetIsTarget(attribute.to_raw()) }
}

impl<'c> TargetAttr<'c> {
    /// The name that [`attach`](Self::attach) stores the attribute under.
    pub const NAME: &'static str = "gputarget.target";

    /// Builds the attribute. It fails only if an `extra` value holds MLIR text that does not parse.
    pub fn new(context: &'c Context, target: &Target) -> Result<Self, AttrError> {
        Self::build(Cx::new(context), target)
    }

    pub(crate) fn build(cx: Cx<'c>, target: &Target) -> Result<Self, AttrError> {
        let wgp = TargetWgpAttr::build(cx, target.wgp())?;
        let chip = target.chip().map(|chip| TargetChipAttr::build(cx, chip)).transpose()?;
        let fields = ffi::TargetFields {
            arch: string_ref(target.arch()),
            features: string_ref(target.features()),
            wgp: wgp.to_raw(),
            chip: nullable(chip.map(Into::into)),
        };
        // SAFETY: the fields are verified, and the call copies the strings.
        Ok(Self(unsafe { Attribute::from_raw(ffi::gputargetTargetGet(cx.raw(), &fields)) }))
    }

    /// Makes this the target of a module, or of any other operation, and of all that is inside.
    pub fn attach<'a>(self, operation: &impl OperationLike<'c, 'a>)
    where
        'c: 'a,
    {
        Op::from_like(operation).set(Self::NAME, self.into());
    }

    /// The attribute on the operation or on its nearest parent that has one.
    pub fn enclosing<'a>(operation: &impl OperationLike<'c, 'a>) -> Option<Self>
    where
        'c: 'a,
    {
        Op::from_like(operation).ancestors().find_map(|operation| operation.get(Self::NAME)?.try_into().ok())
    }

    /// The architecture, such as `sm_90a`.
    pub fn arch(&self) -> &'c str {
        text_of(self.0, self.fields().arch)
    }

    /// The features, separated by commas.
    pub fn features(&self) -> &'c str {
        text_of(self.0, self.fields().features)
    }

    /// What one workgroup processor offers.
    pub fn wgp(&self) -> TargetWgpAttr<'c> {
        self.field(self.fields().wgp).and_then(|wgp| wgp.try_into().ok()).expect("the parser demands `wgp`")
    }

    /// What the product adds. A bare architecture has none.
    pub fn chip(&self) -> Option<TargetChipAttr<'c>> {
        self.field(self.fields().chip)?.try_into().ok()
    }

    /// The target with these fields. It fails if the features do not suit the architecture.
    pub fn to_target(&self) -> Result<Target, TargetError> {
        let chip = self.chip().map(TargetChipAttr::to_chip);
        Target::new(self.arch().into(), self.features().into(), self.wgp().to_wgp(), chip)
    }

    pub(super) fn with_wgp(&self, wgp: TargetWgpAttr<'c>) -> Self {
        let fields = ffi::TargetFields { wgp: wgp.to_raw(), ..self.fields() };
        // SAFETY: the fields are those of verified attributes.
        Self(unsafe { Attribute::from_raw(ffi::gputargetTargetGet(Cx::of_attribute(self.0).raw(), &fields)) })
    }

    fn fields(&self) -> ffi::TargetFields {
        let mut fields = std::mem::MaybeUninit::uninit();
        // SAFETY: the attribute is of this kind, and the call sets every field.
        unsafe {
            ffi::gputargetTargetFields(self.to_raw(), &mut fields);
            fields.assume_init()
        }
    }
}
