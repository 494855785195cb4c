//! Inputs for each example, and its results in plain Rust.

use super::{Example, attention, matmul};
use gputarget::{
    AddressSpace, Argument, Element, ElementType, Launch, Program, Target, half::f16, running::Traffic,
};
use std::error::Error;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Which of an example's two versions runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    Emitted,
    GpuDialect,
}

pub struct Case {
    example: Example,
    pub launch: Launch,
    pub arguments: Vec<Argument>,
    /// The result is the last buffer.
    result: usize,
}

/// Numbers from -2 to 2 in no short period.
fn samples(count: u32, seed: u32) -> Vec<f32> {
    (0..count).map(|i| (i.wrapping_add(seed).wrapping_mul(2_654_435_761) >> 24) as f32 / 64.0 - 2.0).collect()
}

fn halves(count: u32, seed: u32) -> Vec<f16> {
    samples(count, seed).into_iter().map(f16::from_f32).collect()
}

fn matrix<T: Element>(values: &[T], rows: u32) -> Result<Argument> {
    Ok(Argument::buffer(values).with_shape(&[rows.into(), values.len() as u64 / u64::from(rows)])?)
}

impl Case {
    /// A case with sizes that fill no tile or workgroup exactly, times `scale`.
    pub fn new(example: Example, version: Version, target: &Target, scale: u32) -> Result<Self> {
        let [rows, columns, depth] = [37, 301, 75].map(|size| size * scale);
        let (length, flat) = (rows * columns, [256, 1, 1]);
        let vector = |count, seed| Argument::buffer(&samples(count, seed));
        let zeros =
            |rows: u32, columns: u32| Argument::zeros(ElementType::F32, &[rows.into(), columns.into()]);
        let x = || matrix(&samples(length, 1), rows);
        let (grid, block, buffers, sizes) = match example {
            Example::Elementwise => {
                let buffers = vec![vector(length, 1), vector(length, 99), vector(length, 7)];
                ([length.div_ceil(256), 1, 1], flat, buffers, vec![length])
            }
            Example::Softmax => ([rows, 1, 1], flat, vec![x()?, zeros(rows, columns)?], vec![rows, columns]),
            Example::LayerNorm => {
                let buffers = vec![x()?, vector(columns, 5), vector(columns, 77), zeros(rows, columns)?];
                ([rows, 1, 1], flat, buffers, vec![rows, columns])
            }
            Example::Transpose => {
                let grid = [columns.div_ceil(32), rows.div_ceil(32), 1];
                (grid, [32, 8, 1], vec![x()?, zeros(columns, rows)?], vec![rows, columns])
            }
            Example::Histogram => {
                let bytes: Vec<u8> = samples(length, 3).iter().map(|x| (x * x * 63.9) as u8).collect();
                let buffers = vec![Argument::buffer(&bytes), Argument::buffer(&[0_i32; 256])];
                ([3 * scale, 1, 1], flat, buffers, vec![length])
            }
            // K takes more than one tile, so that the tiles are written again.
            Example::Matmul => return Self::matmul(version, target, [columns / 2, depth, 2 * depth - 13]),
            Example::Attention => return Self::attention(target, 2, columns / 2),
        };
        Ok(Self::of(example, version, Launch::new(grid, block), buffers, &sizes))
    }

    pub fn matmul(version: Version, target: &Target, [m, n, k]: [u32; 3]) -> Result<Self> {
        let ([tile_m, tile_n, _], block, shared_bytes) = match version {
            Version::Emitted => {
                let config = matmul::config(target)?;
                (config.workgroup_tile(), [config.threads(), 1, 1], config.dynamic_shared_bytes)
            }
            Version::GpuDialect => ([16; 3], [16, 16, 1], 0),
        };
        let launch = Launch::new([n.div_ceil(tile_n), m.div_ceil(tile_m), 1], block)
            .with_dynamic_shared_bytes(shared_bytes);
        let zeros = Argument::zeros(ElementType::F32, &[m.into(), n.into()])?;
        let buffers = vec![matrix(&halves(m * k, 1), m)?, matrix(&halves(k * n, 500), k)?, zeros];
        let case = Self::of(Example::Matmul, version, launch, buffers, &[m, n, k]);
        Ok(match version {
            Version::Emitted if (k | n) % 8 == 0 => case.with_maps([0, 1].map(Argument::same_as)),
            Version::Emitted => case.with_maps([Argument::null(), Argument::null()]),
            Version::GpuDialect => case,
        })
    }

    pub fn attention(target: &Target, heads: u32, length: u32) -> Result<Self> {
        let launch = Launch::new(
            [length.div_ceil(attention::QUERIES), heads, 1],
            [attention::config(target)?.threads(), 1, 1],
        );
        let shape = [heads, length, attention::HEAD].map(u64::from);
        let input = |seed| Argument::random(ElementType::F16, &shape, seed);
        // Queries this large make a few keys outweigh the rest, so that the highest score keeps changing.
        let queries: Vec<_> =
            input(1)?.to_vec::<f16>()?.into_iter().map(|x| x * f16::from_f32(8.0)).collect();
        let buffers = vec![
            Argument::buffer(&queries).with_shape(&shape)?,
            input(2)?,
            input(3)?,
            Argument::zeros(ElementType::F16, &shape)?,
        ];
        Ok(Self::of(Example::Attention, Version::Emitted, launch, buffers, &[length])
            .with_maps([1, 2].map(Argument::same_as)))
    }

    fn with_maps(mut self, maps: [Argument; 2]) -> Self {
        self.arguments.splice(self.result + 1..=self.result, maps);
        self
    }

    fn of(example: Example, version: Version, launch: Launch, buffers: Vec<Argument>, sizes: &[u32]) -> Self {
        let result = buffers.len() - 1;
        let sizes = sizes.iter().copied().filter(|_| version == Version::Emitted).map(Argument::scalar);
        Self { example, launch, arguments: buffers.into_iter().chain(sizes).collect(), result }
    }

    /// What one more step of a matmul's or an attention's main loop adds to the profile, in global and in shared
    /// memory: the transactions, and the fewest that could have served.
    pub fn traffic_of_a_step(example: Example, target: &Target, profiled: &Program) -> Result<[[u64; 2]; 2]> {
        let traffic = |steps: u32| -> Result<Vec<_>> {
            let mut case = match example {
                Example::Matmul => Self::matmul(Version::Emitted, target, [128, 128, 64 * steps]),
                _ => Self::attention(target, 1, 128 * steps),
            }?;
            let outcome =
                profiled.launch(&example.to_string(), &case.launch.with_grid([1; 3]), &mut case.arguments)?;
            Ok(outcome.profile.ok_or("the device keeps no profile")?.traffic)
        };
        let [few, more] = [traffic(2)?, traffic(3)?];
        Ok([AddressSpace::Global, AddressSpace::Workgroup].map(|space| {
            [|line: &Traffic| line.transactions, |line: &Traffic| line.ideal].map(
                |count: fn(&Traffic) -> _| {
                    let total = |lines: &[Traffic]| {
                        lines.iter().filter(|line| line.space == space).filter_map(count).sum::<u64>()
                    };
                    total(&more) - total(&few)
                },
            )
        }))
    }

    /// The largest error that rounding explains. Attention has its weights and its result in f16.
    pub fn tolerance(&self) -> f64 {
        if self.example == Example::Attention { 1e-3 } else { 2e-6 }
    }

    /// Runs the kernel, and returns its largest error, relative to results above 1.
    pub fn run(&self, program: &Program) -> Result<f64> {
        let mut arguments = self.arguments.clone();
        program.launch(&self.example.to_string(), &self.launch, &mut arguments)?;
        let error = |(got, expected): (f64, f64)| match (got - expected).abs() / expected.abs().max(1.0) {
            _ if got == expected => 0.0,
            error if error.is_nan() => f64::INFINITY,
            error => error,
        };
        Ok(numbers(&arguments[self.result])?
            .into_iter()
            .zip(self.reference()?)
            .map(error)
            .fold(0.0, f64::max))
    }

    fn reference(&self) -> Result<Vec<f64>> {
        let inputs: Vec<Vec<f64>> =
            self.arguments[..self.result].iter().map(numbers).collect::<Result<_>>()?;
        let columns = self.arguments[0].shape().and_then(<[u64]>::last).map_or(1, |&size| size as usize);
        let (x, rows) = (&inputs[0], inputs[0].chunks(columns));
        Ok(match self.example {
            Example::Elementwise => {
                x.iter().zip(&inputs[1]).map(|(x, y)| x.tanh() + y.exp() * x.abs().powf(*y)).collect()
            }
            Example::Softmax => rows
                .flat_map(|row| {
                    let sum: f64 = row.iter().map(|x| x.exp()).sum();
                    row.iter().map(move |x| x.exp() / sum)
                })
                .collect(),
            Example::LayerNorm => rows
                .flat_map(|row| {
                    let mean = row.iter().sum::<f64>() / columns as f64;
                    let variance = row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / columns as f64;
                    let weights = inputs[1].iter().zip(&inputs[2]);
                    row.iter()
                        .zip(weights)
                        .map(move |(x, (scale, shift))| (x - mean) / (variance + 1e-5).sqrt() * scale + shift)
                })
                .collect(),
            Example::Transpose => (0..columns).flat_map(|j| rows.clone().map(move |row| row[j])).collect(),
            Example::Histogram => {
                (0..256).map(|bin| x.iter().filter(|&&byte| byte == f64::from(bin)).count() as f64).collect()
            }
            Example::Matmul => {
                let (b, n) = (&inputs[1], inputs[1].len() / columns);
                rows.flat_map(|row| (0..n).map(move |j| (0..columns).map(|i| row[i] * b[i * n + j]).sum()))
                    .collect()
            }
            Example::Attention => {
                let head = self.arguments[0].shape().map_or(1, |shape| shape[1] as usize) * columns;
                let heads = x.chunks(head).zip(inputs[1].chunks(head)).zip(inputs[2].chunks(head));
                heads
                    .flat_map(|((q, k), v)| q.chunks(columns).flat_map(|query| attend(query, k, v)))
                    .collect()
            }
        })
    }
}

fn attend(query: &[f64], keys: &[f64], values: &[f64]) -> Vec<f64> {
    let size = query.len();
    let score = |key: &[f64]| query.iter().zip(key).map(|(q, k)| q * k).sum::<f64>() / (size as f64).sqrt();
    let weights: Vec<f64> = keys.chunks(size).map(|key| score(key).exp()).collect();
    let weighted = |j: usize| {
        weights.iter().zip(values.chunks(size)).map(|(weight, value)| weight * value[j]).sum::<f64>()
    };
    (0..size).map(|j| weighted(j) / weights.iter().sum::<f64>()).collect()
}

fn numbers(buffer: &Argument) -> Result<Vec<f64>> {
    fn widen<T: Element + Into<f64>>(buffer: &Argument) -> Result<Vec<f64>> {
        Ok(buffer.to_vec::<T>()?.into_iter().map(Into::into).collect())
    }
    match buffer.element() {
        ElementType::I8 => widen::<u8>(buffer),
        ElementType::I32 => widen::<i32>(buffer),
        ElementType::F16 => widen::<f16>(buffer),
        _ => widen::<f32>(buffer),
    }
}
