"""What the engine's log tells of a run."""

import re
from dataclasses import dataclass

_ADAPTER = re.compile(r"Selected adapter: (.+?), arch=")  # the name can hold commas
_NO_VULKAN_ADAPTER = "No adapters found"
_NO_OPENCL = "Can not find OpenCL library"
_CPU_SAMPLING = "Falling back to CPU sampling"
_PLUG_IN_PASSED_OVER = "sampler not available, falling back to statically linked"
_DROPPED_WORK = re.compile(r"Validation error:.*")
_ERROR = re.compile(r"^[EF]\d{4} .*?\] (.+)", re.MULTILINE)  # as Abseil writes it


@dataclass(frozen=True)
class EngineLog:
    adapter: str | None  # only the WebGPU route names its GPU
    found_no_vulkan_adapter: bool
    found_no_opencl: bool
    fell_back_to_cpu_sampling: bool
    passed_plug_in_over: bool
    validation_error: str | None  # Dawn dropped some of the work
    last_error: str

    @property
    def route(self) -> str:
        """The kind of sampler that goes with the GPU API that the engine chose."""
        return "WebGpu" if self.adapter else "OpenCl"


def read_engine_log(text: str) -> EngineLog:
    adapter = _ADAPTER.search(text)
    dropped_work = _DROPPED_WORK.search(text)
    errors = _ERROR.findall(text)
    return EngineLog(
        adapter=adapter[1] if adapter else None,
        found_no_vulkan_adapter=_NO_VULKAN_ADAPTER in text,
        found_no_opencl=_NO_OPENCL in text,
        fell_back_to_cpu_sampling=_CPU_SAMPLING in text,
        passed_plug_in_over=_PLUG_IN_PASSED_OVER in text,
        validation_error=dropped_work[0] if dropped_work else None,
        last_error=errors[-1].strip() if errors else "",
    )
