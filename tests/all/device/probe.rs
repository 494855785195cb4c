//! A kernel in which each thread applies an operation to its own inputs, and the results that it must give.

use crate::support::*;
use gputarget::{ElementType::*, half::*, *};
use melior::{
    Context,
    ir::{Location, Module, Value},
};

pub const INTEGERS: [ElementType; 4] = [I8, I16, I32, I64];
pub const FLOATS: [ElementType; 4] = [F16, Bf16, F32, F64];
pub const NUMBERS: [ElementType; 8] = [I8, I16, I32, I64, F16, Bf16, F32, F64];
/// Each thread has this many 64-bit slots for inputs, and as many for results.
const SLOTS: usize = 16;

pub fn encode(element: ElementType, value: f64) -> u64 {
    match element {
        F16 => f16::from_f64(value).to_bits().into(),
        Bf16 => bf16::from_f64(value).to_bits().into(),
        F32 => (value as f32).to_bits().into(),
        F64 => value.to_bits(),
        _ => wrap(element, value as i64 as u64),
    }
}

pub fn decode(element: ElementType, bits: u64) -> f64 {
    match element {
        F16 => f16::from_bits(bits as u16).into(),
        Bf16 => bf16::from_bits(bits as u16).into(),
        F32 => f32::from_bits(bits as u32).into(),
        F64 => f64::from_bits(bits),
        _ => signed(element, bits) as f64,
    }
}

pub fn wrap(element: ElementType, bits: u64) -> u64 {
    bits & (u64::MAX >> (64 - element.bits()))
}

pub fn signed(element: ElementType, bits: u64) -> i64 {
    (bits << (64 - element.bits())) as i64 >> (64 - element.bits())
}

/// Bits that look random, and are the same in every run.
pub fn noise(thread: usize, salt: u64) -> u64 {
    let mixed =
        (thread as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ salt.wrapping_mul(0xd1b5_4a32_d192_ed03);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(27)
}

#[derive(Clone, Copy, Debug)]
pub enum Expect {
    Bits(u64),
    /// A float within this relative error; NaN matches NaN.
    Near(ElementType, f64, f64),
    Unspecified,
}

impl Expect {
    pub fn value(element: ElementType, bits: u64) -> Self {
        if element.is_integer() {
            Self::Bits(wrap(element, bits))
        } else {
            Self::Near(element, decode(element, bits), 0.0)
        }
    }

    fn accepts(self, got: u64) -> bool {
        match self {
            Self::Bits(bits) => got == bits,
            Self::Near(element, value, error) => {
                let (got, value) = (decode(element, got), decode(element, encode(element, value)));
                got == value
                    || (got.is_nan() && value.is_nan())
                    || (got - value).abs() <= error * value.abs().max(0.01)
            }
            Self::Unspecified => true,
        }
    }
}

/// Where a thread is.
#[derive(Clone, Copy)]
pub struct Thread {
    /// Its number in the grid.
    pub index: usize,
    pub in_workgroup: usize,
    pub workgroup_size: usize,
    pub width: usize,
}

impl Thread {
    pub fn lane(self) -> usize {
        self.in_workgroup % self.width
    }

    /// The numbers of the threads of its subgroup.
    pub fn subgroup(self) -> std::ops::Range<usize> {
        let first = self.index - self.lane();
        first..self.workgroup().end.min(first + self.width)
    }

    pub fn workgroup(self) -> std::ops::Range<usize> {
        let first = self.index - self.in_workgroup;
        first..first + self.workgroup_size
    }
}

/// What a probe's body works with.
pub struct Scene<'c, 'a> {
    pub b: Builder<'c, 'a>,
    pub inputs: Vec<Value<'c, 'a>>,
    /// The thread's first input, in global memory.
    pub memory: Value<'c, 'a>,
    /// The first result of the grid's first thread.
    pub common: Value<'c, 'a>,
}

type Body = dyn for<'c, 'a> Fn(&Scene<'c, 'a>) -> Result<Vec<Value<'c, 'a>>, EmitError> + Sync;
type Input = dyn Fn(usize) -> u64 + Sync;
type Predicate = fn(Thread) -> bool;

pub struct Probe {
    pub operation: String,
    variant: String,
    inputs: Vec<(ElementType, Box<Input>)>,
    body: Box<Body>,
    expected: Box<dyn Fn(Thread) -> Vec<Expect> + Sync>,
    pub launch: Launch,
    pub bounds: LaunchBounds,
    /// The threads that run the body.
    pub takes_part: Predicate,
}

impl Probe {
    pub fn new(
        operation: impl ToString,
        variant: impl ToString,
        body: impl for<'c, 'a> Fn(&Scene<'c, 'a>) -> Result<Vec<Value<'c, 'a>>, EmitError> + Sync + 'static,
        expected: impl Fn(Thread) -> Vec<Expect> + Sync + 'static,
    ) -> Self {
        Self {
            operation: operation.to_string(),
            variant: variant.to_string(),
            inputs: Vec::new(),
            body: Box::new(body),
            expected: Box::new(expected),
            // The last subgroup is partial at both sizes.
            launch: Launch::new([2, 1, 1], [107, 1, 1]),
            bounds: LaunchBounds::none(),
            takes_part: |_| true,
        }
    }

    pub fn input(mut self, element: ElementType, of_thread: impl Fn(usize) -> u64 + Sync + 'static) -> Self {
        self.inputs.push((element, Box::new(of_thread)));
        self
    }

    pub fn launched(self, launch: Launch) -> Self {
        Self { launch, ..self }
    }

    fn name(&self) -> String {
        format!("{} {}", self.operation, self.variant)
    }

    fn emit<'c: 'a, 'a>(&self, context: &'c Context, gpu: &'a Emitter<'c, 'a>) -> Result<(), EmitError> {
        let pointers = [gpu.pointer_type(AddressSpace::Global); 2];
        let (b, [inputs, results]) =
            gpu.kernel(&self.name(), pointers, self.bounds, Location::unknown(context))?;
        let ([x, y, _], threads) = (self.launch.grid, self.launch.block.iter().product());
        let workgroup =
            b.scaled(b.scaled(b.block_id(Dim::Z)?, y, b.block_id(Dim::Y)?), x, b.block_id(Dim::X)?);
        let index = b.scaled(workgroup, threads, b.linear_thread_id()?);
        let slot = |b: &Builder<'c, 'a>, buffer, slot: usize| {
            b.offset(buffer, b.integer_type(64), b.scaled(index, SLOTS as u32, b.i32(slot as u32)))
        };
        b.when(b.load(b.integer_type(1), slot(&b, inputs, SLOTS - 1)?)?, |b| {
            let load = |(index, (element, _)): (usize, &(ElementType, _))| {
                b.load(element_type(context, element), slot(b, inputs, index)?)
            };
            let values = self.inputs.iter().enumerate().map(load).collect::<Result<_, _>>()?;
            let scene = Scene { b: b.clone(), inputs: values, memory: slot(b, inputs, 0)?, common: results };
            (self.body)(&scene)?
                .into_iter()
                .enumerate()
                .try_for_each(|(index, value)| b.store(value, slot(b, results, index)?))
        })?;
        b.finish();
        Ok(())
    }

    fn run(&self, program: &Program, target: &Target) {
        let size = self.launch.block.iter().product::<u32>() as usize;
        let count = size * self.launch.grid.iter().product::<u32>() as usize;
        let width = target.subgroup_size() as usize;
        let threads =
            (0..count).map(|index| Thread { index, in_workgroup: index % size, workgroup_size: size, width });
        let mut inputs = vec![0; count * SLOTS];
        for (thread, slots) in threads.clone().zip(inputs.chunks_mut(SLOTS)) {
            slots
                .iter_mut()
                .zip(&self.inputs)
                .for_each(|(slot, (element, value))| *slot = wrap(*element, value(thread.index)));
            slots[SLOTS - 1] = (self.takes_part)(thread).into();
        }
        let mut arguments = [Argument::buffer(&inputs), Argument::buffer(&vec![0_u64; inputs.len()])];
        let place = format!("{} on {target}, wave{width}", self.name());
        program
            .launch(&self.name(), &self.launch, &mut arguments)
            .unwrap_or_else(|error| panic!("{place}: {error}"));
        let results = arguments[1].to_vec::<u64>().unwrap();
        for (thread, got) in
            threads.zip(results.chunks(SLOTS)).filter(|&(thread, _)| (self.takes_part)(thread))
        {
            for (slot, expected) in (self.expected)(thread).into_iter().enumerate() {
                let given = &inputs[thread.index * SLOTS..][..self.inputs.len()];
                assert!(
                    expected.accepts(got[slot]),
                    "{place}, thread {}, result {slot} of {given:x?}: {:#x}, not {expected:x?}",
                    thread.index,
                    got[slot]
                );
            }
        }
    }
}

/// One module with every probe that the target supports, and those probes.
pub fn build<'c, 'p>(
    context: &'c Context,
    target: &Target,
    probes: impl Iterator<Item = &'p Probe>,
) -> (Module<'c>, Vec<&'p Probe>) {
    let supported: Vec<_> = probes
        .filter(|probe| {
            let trial = Module::new(Location::unknown(context));
            let result = probe.emit(context, &Emitter::new(&trial, target).unwrap());
            match result {
                Ok(()) => true,
                Err(error @ EmitError::Unsupported { .. }) => {
                    assert_has(
                        error,
                        &[
                            &target.to_string(),
                            if target.subgroup_size() == 64 {
                                "; "
                            } else {
                                "the oldest architecture that does is sm_"
                            },
                        ],
                    );
                    false
                }
                Err(error) => panic!("{} on {target}: {error}", probe.name()),
            }
        })
        .collect();
    let module = Module::new(Location::unknown(context));
    let gpu = Emitter::new(&module, target).unwrap();
    supported.iter().for_each(|probe| probe.emit(context, &gpu).unwrap());
    drop(gpu);
    (module, supported)
}

/// Runs the probes that the target supports, and returns them.
pub fn run_all<'p>(
    device: &Device,
    target: &Target,
    probes: impl Iterator<Item = &'p Probe>,
) -> Vec<&'p Probe> {
    let context = new_context();
    let (module, supported) = build(&context, target, probes);
    let program = device
        .load(&Compiler::new(target).unwrap(), &module)
        .unwrap_or_else(|error| panic!("{target}: {error}"));
    supported.iter().for_each(|probe| probe.run(&program, target));
    supported
}

/// Runs the probes, and returns the names of those that the target does not support.
pub fn check(device: &Device, target: &Target, probes: &[Probe]) -> Vec<String> {
    let supported = run_all(device, target, probes.iter());
    probes
        .iter()
        .filter(|probe| !supported.iter().any(|other| std::ptr::eq(*other, *probe)))
        .map(Probe::name)
        .collect()
}
