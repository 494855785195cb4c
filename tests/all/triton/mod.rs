//! Triton's code is known to be right on hardware, so the simulator must give the right numbers from it.
//! The kernels are in tests/triton/kernels.py.

mod blocks;
mod case;
mod effects;
mod engines;
mod products;
