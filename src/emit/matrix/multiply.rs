//! `C += A * B`, in one instruction or in a block of them.

use super::{
    Fragment,
    fragment::{Form, Kind},
    spread::is_mirrored,
    view::shown,
};
use crate::{
    emit::{Builder, OperandKind, Result},
    ir::TypeExt,
    target::{
        ElementType, Mma,
        Operand::{self, *},
        matrix::call::CallArgument,
    },
};
use melior::ir::{Value, ValueLike};

/// What the instructions of one product have in common.
struct Product<'c, 'a> {
    mma: Mma,
    intrinsic: String,
    scales: [Option<Value<'c, 'a>>; 2],
}

impl<'c: 'a, 'a> Builder<'c, 'a> {
    /// `a * b + c`, computed by all lanes of a full subgroup together. Blocks take as many instructions as their sizes need.
    ///
    /// There is an example at [`Fragments`](crate::emitting::Fragments).
    #[doc(alias("mma_sync", "mfma", "wmma"))]
    #[track_caller]
    pub fn mma(
        &self,
        a: Fragment<'c, 'a>,
        b: Fragment<'c, 'a>,
        c: Fragment<'c, 'a>,
    ) -> Result<Fragment<'c, 'a>> {
        self.located(|builder| builder.multiply([a, b, c], None))
    }

    /// The same for a scaled instruction, with the scales of A and of B.
    #[track_caller]
    pub fn mma_scaled(
        &self,
        a: Fragment<'c, 'a>,
        b: Fragment<'c, 'a>,
        c: Fragment<'c, 'a>,
        scales: [Fragment<'c, 'a>; 2],
    ) -> Result<Fragment<'c, 'a>> {
        self.located(|builder| builder.multiply([a, b, c], Some(scales)))
    }

    fn multiply(
        &self,
        given @ [a, b, c]: [Fragment<'c, 'a>; 3],
        scales: Option<[Fragment<'c, 'a>; 2]>,
    ) -> Result<Fragment<'c, 'a>> {
        self.check_product(given, scales)?;
        self.stay_convergent();
        let (a, b) = (self.beside(a, c.form)?, self.beside(b, c.form)?);
        let mirror = c.mma.mirrored().filter(|_| c.form != Form::Single && is_mirrored(c.mma));
        let mma = mirror.unwrap_or(c.mma);
        let scale =
            |index: usize| scales.map(|scales| self.backend().matrix_scale(self, scales[index])).transpose();
        let product = Product {
            mma,
            intrinsic: self.backend().matrix_intrinsic(mma, [a.order, b.order]),
            scales: [scale(0)?, scale(1)?],
        };

        let registers = |fragment| {
            self.parts_of(fragment)?.into_iter().map(|part| self.registers(fragment, part)).collect()
        };
        let [left, right, sums]: [Result<Vec<_>>; 3] = [&a, &b, &c].map(registers);
        let (left, right, mut sums) = (left?, right?, sums?);
        let [depth, across] = b.kind().parts().map(|count| count as usize);
        for step in 0..depth {
            for (index, sum) in sums.iter_mut().enumerate() {
                let (x, y) = (&left[index / across * depth + step], &right[step * across + index % across]);
                *sum = self.instruction(&product, if mirror.is_some() { [y, x, sum] } else { [x, y, sum] });
            }
        }
        let parts: Vec<_> =
            sums.iter().map(|registers| self.sum_of_registers(&c, registers)).collect::<Result<_>>()?;
        Ok(self.of_parts(c.kind(), &parts))
    }

    fn check_product(
        &self,
        given @ [a, b, c]: [Fragment<'c, 'a>; 3],
        scales: Option<[Fragment<'c, 'a>; 2]>,
    ) -> Result<()> {
        let mma = c.mma;
        if mma.is_scaled() && scales.is_none() {
            return Err(OperandKind::Method.error(mma, "`mma_scaled`", "`mma`"));
        }
        for (fragment, operand) in
            given.into_iter().chain(scales.into_iter().flatten()).zip([A, B, C, AScale, BScale])
        {
            let kind = fragment.kind();
            if (kind.mma, kind.operand) != (mma, operand) || kind.is_column() {
                return Err(OperandKind::Fragment.error(
                    mma,
                    format!("its own {operand} fragment here"),
                    kind,
                ));
            }
            let own = self.own_element(kind)?;
            if fragment.element != own {
                return Err(OperandKind::Type.error(kind, format!("elements of {own}"), fragment.element));
            }
            if matches!(operand, AScale | BScale) {
                self.parts_of(&fragment)?;
            }
        }
        let sizes @ [[m, k], [_, n], _] = [a, b, c].map(|fragment| fragment.size());
        if mma.shape().batch == 1 && sizes != [[m, k], [k, n], [m, n]] {
            let [a, b, c] = sizes.map(shown);
            return Err(OperandKind::Layout.error(
                mma,
                "sizes of M x K, K x N and M x N",
                format!("{a}, {b} and {c}"),
            ));
        }
        Ok(())
    }

    /// A factor as an accumulator of this form needs it.
    fn beside(&self, factor: Fragment<'c, 'a>, sum: Form) -> Result<Fragment<'c, 'a>> {
        let (kind, single) = (factor.kind(), Kind::single(factor.mma, factor.operand));
        let wanted = match sum {
            Form::Single if kind.size() != single.size() => {
                let expected = "factors of one instruction, or a block as its accumulator, which `fragments().filled` makes";
                return Err(OperandKind::Layout.error(factor.mma, expected, kind));
            }
            Form::Single => single,
            _ => Kind { form: Form::Block(kind.size()), ..kind },
        };
        match wanted == kind || !is_mirrored(kind.mma) {
            true => Ok(factor),
            false => self.of_slots(wanted, self.slots_of(&factor)?),
        }
    }

    fn registers(&self, fragment: &Fragment<'c, 'a>, mut part: Value<'c, 'a>) -> Result<Vec<Value<'c, 'a>>> {
        let (Fragment { mma, operand, .. }, [factors, sums]) = (*fragment, fragment.mma.call().carriers);
        if operand == C && spacing(mma) > 1 {
            part = self.gather(&self.elements(part).into_iter().flat_map(|sum| [sum; 2]).collect::<Vec<_>>());
        }
        self.backend().matrix_registers(self, part, (mma, operand), if operand == C { sums } else { factors })
    }

    fn instruction(
        &self,
        product: &Product<'c, 'a>,
        [a, b, c]: [&Vec<Value<'c, 'a>>; 3],
    ) -> Vec<Value<'c, 'a>> {
        let (mma, mut arguments) = (product.mma, Vec::new());
        let format = |operand| {
            self.i32(Mma::format_code(mma.element_type(operand)).expect("the target has checked the formats"))
        };
        for &argument in &mma.call().arguments {
            match argument {
                CallArgument::A => arguments.extend(a),
                CallArgument::B => arguments.extend(b),
                CallArgument::C | CallArgument::SpacedC => arguments.extend(c),
                CallArgument::AFormat => arguments.push(format(A)),
                CallArgument::BFormat => arguments.push(format(B)),
                CallArgument::AScale => arguments.extend(product.scales[0]),
                CallArgument::BScale => arguments.extend(product.scales[1]),
                CallArgument::Immediate(r#type, value) => {
                    arguments.push(self.int(self.cx().element(r#type), value))
                }
            }
        }
        if let [single] = c[..] {
            return vec![self.compute(&product.intrinsic, &arguments, single.r#type())];
        }
        let results = self.cx().structure(&c.iter().map(ValueLike::r#type).collect::<Vec<_>>());
        let result = self.compute(&product.intrinsic, &arguments, results);
        (0..c.len()).map(|index| self.field(result, index)).collect()
    }

    fn sum_of_registers(&self, c: &Fragment<'c, 'a>, registers: &[Value<'c, 'a>]) -> Result<Value<'c, 'a>> {
        if let (&[single], 1) = (registers, spacing(c.mma)) {
            return Ok(self.bitcast(single, self.emitter.fragment_type(c.mma, C)?));
        }
        let elements = self.register_elements(registers, c.mma.element_type(C))?;
        Ok(self.gather(&elements.into_iter().step_by(spacing(c.mma)).collect::<Vec<_>>()))
    }

    pub(in crate::emit) fn register_elements(
        &self,
        registers: &[Value<'c, 'a>],
        element: ElementType,
    ) -> Result<Vec<Value<'c, 'a>>> {
        let mut elements = Vec::new();
        for &register in registers {
            let length = self.bits_of("a fragment", register.r#type())? / element.bits();
            elements.extend(
                self.elements(self.bitcast(register, self.carrier(self.cx().element(element), length))),
            );
        }
        Ok(elements)
    }

    /// A fragment of one instruction whose elements are all one scalar, of the element type of
    /// [`Emitter::fragment_type`](crate::Emitter::fragment_type).
    #[doc(alias("fill_fragment"))]
    #[track_caller]
    pub fn mma_fill(&self, mma: Mma, operand: Operand, scalar: Value<'c, 'a>) -> Result<Fragment<'c, 'a>> {
        self.located(|b| {
            let (length, element) =
                b.emitter.fragment_type(mma, operand)?.as_vector().expect("a fragment is a vector");
            b.expect(&format!("filling {operand} of {mma}"), scalar, element)?;
            Ok(b.of_parts(Kind::single(mma, operand), &[b.arith().splat(scalar, length)?]))
        })
    }
}

/// From one sum to the next, in the instruction's vector.
fn spacing(mma: Mma) -> usize {
    if mma.call().arguments.contains(&CallArgument::SpacedC) { 2 } else { 1 }
}
