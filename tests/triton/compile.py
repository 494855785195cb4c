"""Compiles kernels ahead of time, with no GPU: those of kernels.py, or of the file that the argument names.

Standard input is a JSON list of requests, and standard output the list of their results.
"""

import importlib
import json
import sys
import time
from pathlib import Path
from types import ModuleType
from typing import Any, TypedDict

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.experimental.gluon._runtime import GluonASTSource


class Parameter(TypedDict):
    type: str
    multiple_of_16: bool


class Request(TypedDict):
    kernel: str
    target: str
    parameters: list[Parameter]
    # The kernel's `tl.constexpr` parameters, and options such as `num_warps`.
    settings: dict[str, Any]


class TensorMap(TypedDict):
    box: list[int]
    swizzle_bytes: int


class Result(TypedDict):
    llvm_ir: str
    ptx: str | None
    threads: int
    shared_bytes: int
    # The workgroups of a cluster, which are one of Triton's programs.
    cluster: int
    # One for each descriptor among the parameters.
    maps: list[TensorMap]
    # The cubin or the code object, and how long it took.
    binary: list[int]
    seconds: float


def gpu_target(name: str) -> GPUTarget:
    if name.startswith("sm_"):
        return GPUTarget("cuda", int(name.removeprefix("sm_").removesuffix("a")), 32)
    return GPUTarget("hip", name, 64 if name.startswith("gfx9") else 32)


def hints(parameter: Parameter, target: GPUTarget) -> list[list[str | int]]:
    """What Triton's JIT would learn from the argument."""
    found: list[list[str | int]] = [["tt.divisibility", 16]] if parameter["multiple_of_16"] else []
    if target.backend == "hip" and parameter["type"].startswith("*"):
        found.append(["tt.pointer_range", 32])
    return found


def compile_one(kernels: ModuleType, request: Request) -> Result:
    kernel, target = getattr(kernels, request["kernel"]), gpu_target(request["target"])
    parameters, settings = request["parameters"], request["settings"]
    constants = {name: value for name, value in settings.items() if name in kernel.arg_names}
    options = {name: value for name, value in settings.items() if name not in constants}
    signature = {name: parameter["type"] for name, parameter in zip(kernel.arg_names, parameters)}
    signature |= {name: "constexpr" for name in constants}
    attributes = {(index,): hints(parameter, target) for index, parameter in enumerate(parameters)}
    source = GluonASTSource if kernel.is_gluon() else ASTSource
    start = time.perf_counter()
    compiled = triton.compile(source(kernel, signature, constants, attributes), target=target, options=options)
    seconds = time.perf_counter() - start
    return {
        "llvm_ir": compiled.asm["llir"],
        "ptx": compiled.asm.get("ptx"),
        "threads": compiled.metadata.num_warps * target.warp_size,
        "shared_bytes": compiled.metadata.shared,
        "cluster": compiled.metadata.num_ctas,
        "maps": [
            {"box": each["block_size"], "swizzle_bytes": [0, 32, 64, 128][each["swizzle"]]}
            for each in getattr(compiled.metadata, "tensordesc_meta", None) or []
        ],
        "binary": list(compiled.kernel),
        "seconds": seconds,
    }


if __name__ == "__main__":
    source = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("kernels.py")
    sys.path.insert(0, str(source.parent))
    module = importlib.import_module(source.stem)
    json.dump([compile_one(module, request) for request in json.load(sys.stdin)], sys.stdout)
