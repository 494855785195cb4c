.PHONY: example build doc test test-all test-triton test-gpu bench bench-gpu setup setup-tests setup-all-tests

example: setup
	cargo run --locked --example first_kernel

build: setup
	cargo build --locked --release

doc: setup
	cargo doc --locked --no-deps --open

test: setup-tests
	cargo test --locked

# The same with the long sweeps, and the kernels of Triton and CUTLASS.
test-all: test-triton
	FULL_SWEEP=1 RANDOM_KERNELS=2000 cargo test --locked

test-triton: setup-all-tests
	cargo test --locked --lib -- --ignored
	cargo test --locked --test all -- triton:: cutlass:: --ignored

# Needs an NVIDIA or an AMD GPU.
test-gpu: setup-tests
	cargo test --locked --test all gpu:: -- --include-ignored --nocapture

bench: setup-all-tests
	cargo bench --locked --bench peers

# Needs an NVIDIA GPU.
bench-gpu: setup-all-tests
	cargo bench --locked --bench peers -- gpu

setup:
	@scripts/setup.sh

setup-tests:
	@scripts/setup.sh --tests

setup-all-tests:
	@scripts/setup.sh --all-tests
