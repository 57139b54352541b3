#!/usr/bin/env bash
# On a machine with an NVIDIA card: the kernel's tests on that card, then the timings of ours and of XLA's.
# XLA uses the card only with JAX's own CUDA plugin: pip install '.[test]' 'jax[cuda12]' torch pytorch-mppi
set -euo pipefail
cd "$(dirname "$0")/.."
export XLA_PYTHON_CLIENT_PREALLOCATE=false

python -c "from beliefdrive.kernel.driver import Device; Device()"  # the tests would use their stand-in
JAX_PLATFORMS=cpu python -m pytest tests/kernel
python benchmarks/kernel_speed.py cuda
python benchmarks/rivals/compare.py --only cuda xla JAX
