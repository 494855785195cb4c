use crate::support::*;
use gputarget::{ElementType::*, Operand::*, *};
use melior::ir::{Location, Module};
use std::collections::{BTreeMap, BTreeSet};

fn operands(mma: Mma) -> &'static [Operand] {
    if mma.is_scaled() { &[A, B, C, AScale, BScale] } else { &[A, B, C] }
}

fn listed(target: &Target) -> Vec<Mma> {
    let mixed = ["<f6E2M3FN, f4E2M1FN>", "<f8E5M2, f6E3M2FN>"];
    let any_factors = target.wgp().scaled_mma.iter().filter(|mma| mma.element_type(A) == F8E4M3Fn).cycle();
    let mixed = any_factors.zip(mixed).map(|(mma, types)| format!("{}{types}", mma.name()).parse().unwrap());
    target.wgp().mma.iter().chain(&target.wgp().scaled_mma).copied().chain(mixed).collect()
}

/// How the operands lie in memory. Narrow elements must be contiguous along K.
#[derive(Clone, Copy)]
struct Storage {
    flipped: bool,
}

impl Storage {
    fn order(self, mma: Mma, operand: Operand) -> MatrixOrder {
        let flipped = self.flipped && mma.element_type(operand).bits() >= 8;
        if (operand == B) == flipped { MatrixOrder::RowMajor } else { MatrixOrder::ColumnMajor }
    }

    /// More than a row or a column needs, and a multiple of 32 bytes.
    fn leading_dimension(self) -> u32 {
        256
    }

    fn index(self, mma: Mma, operand: Operand, [batch, row, column]: [u32; 3]) -> usize {
        let [_, rows, columns] = mma.extent(operand);
        let (line, along) = match self.order(mma, operand) {
            MatrixOrder::RowMajor => (batch * rows + row, column),
            MatrixOrder::ColumnMajor => (batch * columns + column, row),
        };
        (line * self.leading_dimension() + along) as usize
    }
}

/// A kernel for each instruction, which adds one product of tiles to C.
fn tiles<'c>(context: &'c melior::Context, target: &Target, all: &[Mma], storage: Storage) -> Module<'c> {
    let (module, location) = (Module::new(Location::unknown(context)), Location::unknown(context));
    let gpu = Emitter::new(&module, target).unwrap();
    for (index, &mma) in all.iter().enumerate() {
        let bounds = LaunchBounds::required_size([target.subgroup_size(), 1, 1]);
        let (b, pointers) = gpu
            .kernel(&format!("k{index}_"), [gpu.pointer_type(AddressSpace::Global); 5], bounds, location)
            .unwrap();
        let view = |i: usize| {
            MatrixView::new(
                pointers[i],
                b.i32(storage.leading_dimension()),
                storage.order(mma, operands(mma)[i]),
            )
            .aligned(32)
        };
        let load = |i: usize| b.mma_load(mma, operands(mma)[i], view(i)).unwrap();
        let sum = if mma.is_scaled() {
            b.mma_scaled(load(0), load(1), load(2), [load(3), load(4)])
        } else {
            b.mma(load(0), load(1), load(2))
        };
        b.mma_store(sum.unwrap(), view(2)).unwrap();
        b.finish();
    }
    drop(gpu);
    module
}

/// The bits of -2, -1, 0, 1 or 2; of a scale, 1 or 2.
pub fn bits(element: ElementType, value: i32) -> u64 {
    let (one, two) = match element {
        I8 | I32 => return value as u64,
        F64 => return f64::from(value).to_bits(),
        F32 | Tf32 => return (value as f32).to_bits().into(),
        F16 => return half::f16::from_f64(value.into()).to_bits().into(),
        Bf16 => return half::bf16::from_f64(value.into()).to_bits().into(),
        F8E4M3Fn => (0x38, 0x40),
        F8E5M2 => (0x3c, 0x40),
        F8E4M3Fnuz => (0x40, 0x48),
        F8E5M2Fnuz => (0x40, 0x44),
        F8E8M0Fnu => (127, 128),
        F6E2M3Fn => (0x08, 0x10),
        F6E3M2Fn => (0x0c, 0x10),
        _ => (2, 4),
    };
    [0, one, two][value.unsigned_abs() as usize] | u64::from(value < 0) << (element.bits() - 1)
}

fn coordinates([batches, rows, columns]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..batches).flat_map(move |batch| {
        (0..rows).flat_map(move |row| (0..columns).map(move |column| [batch, row, column]))
    })
}

fn buffer(mma: Mma, operand: Operand, storage: Storage, value: impl Fn([u32; 3]) -> i32) -> Argument {
    let (element, mut bytes) = (mma.element_type(operand), vec![0_u8; 128 * 256 * 8]);
    for at in coordinates(mma.extent(operand)) {
        let (first, pattern) =
            (storage.index(mma, operand, at) * element.bits() as usize, bits(element, value(at)));
        (0..element.bits() as usize).for_each(|bit| {
            bytes[(first + bit) / 8] |= (pattern >> bit & 1).to_le_bytes()[0] << ((first + bit) % 8)
        });
    }
    Argument::buffer(&bytes)
}

fn sample(operand: Operand, [batch, row, column]: [u32; 3]) -> i32 {
    let mixed = ((batch * 131 + row) * 257 + column + operand as u32 * 77_777).wrapping_mul(2_654_435_761);
    let random = ((mixed ^ mixed >> 15).wrapping_mul(2_246_822_519) >> 20) as i32;
    if matches!(operand, AScale | BScale) { 1 + random % 2 } else { random % 5 - 2 }
}

/// Runs one tile of each instruction against a plain product.
pub fn check(device: &Device, target: &Target) {
    let (context, all) = (new_context(), listed(target));
    for storage in [false, true].map(|flipped| Storage { flipped }) {
        let program =
            device.load(&Compiler::new(target).unwrap(), &tiles(&context, target, &all, storage)).unwrap();
        for (index, &mma) in all.iter().enumerate() {
            let mut given: Vec<_> = operands(mma)
                .iter()
                .map(|&operand| buffer(mma, operand, storage, |at| sample(operand, at)))
                .collect();
            given.resize(5, Argument::buffer(&[0_u8]));
            let launch = Launch::new([1; 3], [target.subgroup_size(), 1, 1]);
            program
                .launch(&format!("k{index}_"), &launch, &mut given)
                .unwrap_or_else(|error| panic!("{mma} on {target}: {error}"));
            let expected = buffer(mma, C, storage, |[batch, i, j]| {
                let scale = |k| {
                    if let Some(block) = mma.scale_block() {
                        sample(AScale, [0, i, k / block]) * sample(BScale, [0, k / block, j])
                    } else {
                        1
                    }
                };
                sample(C, [batch, i, j])
                    + (0..mma.shape().k)
                        .map(|k| scale(k) * sample(A, [batch, i, k]) * sample(B, [batch, k, j]))
                        .sum::<i32>()
            });
            assert!(given[2] == expected, "{mma} on {target}, flipped: {}", storage.flipped);
        }
    }
}

#[test]
fn one_tile_of_each_instruction_equals_a_plain_product_in_the_simulator() {
    let targets =
        ["sm_70", "sm_120a", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250"]
            .map(target);
    let covered: BTreeSet<_> = targets.iter().flat_map(listed).map(Mma::name).collect();
    assert_eq!((covered.len(), Mma::all().count()), (112, 112));
    in_parallel(&targets, |_, target| check(&checked(), target));
}

/// Words that the instruction's line must hold, taken from its name.
fn spelling(mma: Mma) -> Vec<String> {
    let (MmaShape { m, n, k, .. }, name) = (mma.shape(), mma.name());
    let nvidia = |element| match element {
        F8E4M3Fn => "e4m3".into(),
        F8E5M2 => "e5m2".into(),
        F6E2M3Fn => "e2m3".into(),
        F6E3M2Fn => "e3m2".into(),
        F4E2M1Fn => "e2m1".into(),
        I8 => "s8".into(),
        I32 => "s32".into(),
        other => other.to_string(),
    };
    let amd = |element| match element {
        F8E4M3Fn | F8E4M3Fnuz => "fp8".into(),
        F8E5M2 | F8E5M2Fnuz => "bf8".into(),
        I8 if name.starts_with("WMMA") => "iu8".into(),
        other => other.to_string(),
    };
    let [a, b, c] = [A, B, C].map(|operand| mma.element_type(operand));
    let factors = if a.bits() == 8 && a != I8 { format!("{}_{}", amd(a), amd(b)) } else { amd(a) };
    match name.split('_').next().unwrap() {
        "NV" if name.contains("WMMA") => {
            vec!["wmma.mma.sync".into(), format!(".row.col.m{m}n{n}k{k}.{c}.{c}")]
        }
        "NV" => {
            let blocks = mma.scale_block().map(|block| format!("block_scale.scale_vec::{}X", k / block));
            let types = [c, a, b, c].map(nvidia).join(".");
            [format!("mma.sync.aligned.m{m}n{n}k{k}.row.col."), types].into_iter().chain(blocks).collect()
        }
        _ if mma.is_scaled() => vec![format!("v_mfma_scale_f32_{m}x{n}x{k}_f8f6f4")],
        "MFMA" if k * a.bits() * m == 16 * 128 * 8 && a != I8 && a.bits() == 8 => {
            vec![format!("v_mfma_f32_{m}x{n}x{k}_f8f6f4")]
        }
        "MFMA" => vec![format!("v_mfma_{c}_{m}x{n}x{k}"), factors],
        _ => vec![format!("v_wmma_{c}_{m}x{n}x{k}_{factors}")],
    }
}

#[test]
fn every_listed_instruction_of_every_architecture_assembles_to_that_instruction() {
    let targets: Vec<_> = compilable().into_iter().filter(|target| !target.wgp().mma.is_empty()).collect();
    in_parallel(&targets, |_, target| {
        let (context, all) = (new_context(), listed(target));
        let module = tiles(&context, target, &all, Storage { flipped: false });
        Compiler::new(target)
            .unwrap()
            .compile(&module, Format::Binary)
            .unwrap_or_else(|error| panic!("{target}: {error}"));
        let code = text_of(&module, target, Format::Assembly);
        for (index, mma) in all.into_iter().enumerate() {
            let body = code
                .split_once(&format!("Begin function k{index}_"))
                .unwrap()
                .1
                .split_once("End function")
                .unwrap()
                .0;
            assert!(
                body.lines().any(|line| spelling(mma).iter().all(|word| line.contains(word))),
                "{mma} on {target}: {:?} in {body}",
                spelling(mma)
            );
        }
    });
}

#[test]
fn each_layout_covers_its_tile_exactly() {
    for mma in Mma::all().chain(listed(&target("gfx950"))) {
        for &operand in operands(mma) {
            let Some(layout) = mma.layout(operand) else {
                assert!(mma.name().starts_with("NV_WMMA"));
                continue;
            };
            let mut holders = BTreeMap::new();
            for lane in 0..mma.subgroup_size() {
                (0..layout.slots())
                    .for_each(|slot| *holders.entry(layout.coordinate(lane, slot)).or_insert(0) += 1);
            }
            // RDNA3 has each factor in both halves of the wave.
            let copies = match (&mma.name()[..6], operand) {
                ("WMMAR3", A | B) => 2,
                // Each of the four lanes of a row or a column has its scales.
                ("NV_MMA", AScale | BScale) => 4,
                _ => 1,
            };
            assert_eq!(
                holders,
                coordinates(mma.extent(operand)).map(|at| (at, copies)).collect(),
                "{mma} {operand}"
            );
        }
    }
}

#[test]
fn selection_follows_preference_and_padding_and_tiles_fit_the_target() {
    let choose =
        |name, size, types| target(name).preferred_mma(&MatmulProblem::new(size, types)).map(Mma::name);
    assert_eq!(choose("h100", [512; 3], [F16, F16, F32]), Ok("NV_MMA_SYNC_F32_16x8x16_F16"));
    assert_eq!(choose("mi355x", [512; 3], [F16, F16, F32]), Ok("MFMA_F32_16x16x32_F16"));
    assert_eq!(choose("mi355x", [512, 16, 16], [F16, F16, F32]), Ok("MFMA_F32_16x16x16_F16"));
    // What the first release answered stands, and an f32 is never cut to tf32 unasked.
    assert_eq!(choose("t4", [512; 3], [F16, F16, F32]), Ok("NV_WMMA_F32_16x16x16_F16"));
    assert_eq!(choose("a100", [16, 8, 8], [F16, F16, F32]), Ok("NV_MMA_SYNC_F32_16x8x16_F16"));
    refused(choose("a100", [512; 3], [F32; 3]), &["a product of f32 and f32", "TF32"]);
    assert_eq!(choose("a100", [512; 3], [Tf32, Tf32, F32]), Ok("NV_MMA_SYNC_F32_16x8x8_TF32"));
    assert_eq!(choose("h100", [512; 3], [F64; 3]), Ok("NV_MMA_SYNC_F64_16x8x16_F64"));
    refused(choose("t4", [512; 3], [Bf16, Bf16, F32]), &["bf16", "it has NV_WMMA_F32_16x16x16_F16"]);
    for target in compilable() {
        for mma in listed(&target).into_iter().filter(|mma| mma.shape().batch == 1) {
            let workload = if mma.is_scaled() { Workload::ScaledGemm } else { Workload::Gemm };
            for size in [[1; 3], [100, 3000, 7], [1024; 3], [u32::MAX; 3]] {
                let problem = MatmulProblem::new(size, [A, B, C].map(|operand| mma.element_type(operand)))
                    .with_workload(workload);
                let config = target.tile_config(&problem).unwrap();
                assert!(
                    config.threads() <= 1024 && config.shared_bytes() <= target.max_static_shared_bytes(),
                    "{target} {config:?}"
                );
                for memory in [hardware::SharedMemory::Static, hardware::SharedMemory::Dynamic] {
                    let pipelined = target.tile_config(&problem.pipelined(memory));
                    if mma.is_scaled() {
                        refused(pipelined, &["no scales"]);
                        continue;
                    }
                    let config = pipelined.unwrap();
                    let (bytes, dynamic) =
                        (config.stages * config.shared_bytes(), config.dynamic_shared_bytes);
                    let resident =
                        target.occupancy(&ResourceUse::new(config.threads(), 128, bytes)).unwrap().workgroups;
                    let barriers = if target.has(Feature::TensorCopy) { 1024 } else { 0 };
                    let fits = bytes + barriers <= target.max_static_shared_bytes();
                    assert!(
                        resident >= config.resident_workgroups && dynamic == if fits { 0 } else { bytes },
                        "{target} {config:?}"
                    );
                    assert!(fits || memory == hardware::SharedMemory::Dynamic, "{target} {config:?}");
                }
                assert!(size != [1; 3] || (config.tiles, config.subgroups) == ([1; 3], [1; 2]));
            }
        }
    }
}

#[test]
fn a_wrong_instruction_type_or_wave_size_is_refused_with_what_would_work() {
    let context = new_context();
    let fill = |name: &str, mma: &str, element: &'static str| {
        kernel(&context, &target(name), LaunchBounds::none(), |b, []| {
            b.mma_fill(
                mma.parse().unwrap(),
                C,
                b.arith().constant(element_type(b.context(), element), 0.0).unwrap(),
            )
            .map(drop)
        })
    };
    refused(
        fill("t4", "NV_MMA_SYNC_F32_16x8x16_F16", "f32"),
        &["t4 (sm_75) cannot run", "it has NV_WMMA_F32_16x16x16_F16"],
    );
    refused(fill("gfx1100 wave64", "WMMAR3_F32_16x16x16_F16", "f32"), &["subgroup size 32, not 64"]);
    refused(fill("mi300x", "MFMA_F32_16x16x16_F16", "f16"), &["needs f32, not f16"]);
    let swapped = kernel(&context, &target("mi300x"), LaunchBounds::none(), |b, []| {
        let c = b.mma_fill(
            "MFMA_F32_16x16x4_F32".parse().unwrap(),
            C,
            b.arith().constant(element_type(b.context(), "f32"), 0.0).unwrap(),
        )?;
        b.mma(c, c, c).map(drop)
    });
    refused(swapped, &["its own A fragment"]);
}
