//! The scheduler's intrinsics, with the masks of LLVM's "User Guide for AMDGPU Backend".

use crate::emit::{Builder, InstructionClass, backend::Hint};

fn mask(class: InstructionClass) -> u32 {
    match class {
        InstructionClass::Vector => 0x2,
        InstructionClass::Scalar => 0x4,
        InstructionClass::Matrix => 0x8,
        InstructionClass::GlobalLoad => 0x20,
        InstructionClass::GlobalStore => 0x40,
        InstructionClass::SharedLoad => 0x100,
        InstructionClass::SharedStore => 0x200,
        InstructionClass::Transcendental => 0x400,
    }
}

pub fn emit(b: &Builder, hint: Hint) {
    let (name, operands) = match hint {
        Hint::Barrier(passing) => {
            ("sched.barrier", vec![b.i32(passing.iter().fold(0, |all, &class| all | mask(class)))])
        }
        Hint::Group(class, count) => {
            ("sched.group.barrier", vec![b.i32(mask(class)), b.i32(count.into()), b.i32(0)])
        }
        Hint::Priority(priority) => ("s.setprio", vec![b.int(b.cx().int(16), priority.into())]),
    };
    if let Hint::Barrier([]) = hint {
        // LLVM sinks a load into the block of its first use, across any barrier of the scheduler, but not across a store.
        b.inline_assembly("", "~{memory}", &[], None);
    }
    b.stay_convergent();
    b.call_intrinsic(&format!("llvm.amdgcn.{name}"), &operands, None);
}
