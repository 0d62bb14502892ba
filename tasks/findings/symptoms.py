"""From what a user sees to what to run. `explain` and docs/troubleshooting.md come from here."""

import re
from dataclasses import dataclass

from .rules import RuleId


@dataclass(frozen=True)
class Symptom:
    title: str
    words: tuple[str, ...]  # by which `explain` finds it; the first is the one that it lists
    command: str
    text: str
    rules: tuple[RuleId, ...]


SYMPTOMS = (
    Symptom(
        "Slow on a phone",
        ("slow", "speed", "sampler", "performance"),
        "litert-bundler audit app-release.apk",
        "If the GPU sampler does not load, the engine samples on the CPU with no warning, and "
        "decodes at about a third of the speed. Package the libraries with litert-bundler, which "
        "repairs how they link. With a phone attached, `litert-bundler smoke` names the sampler "
        "that was used.",
        (
            RuleId.UNRESOLVED_SYMBOL,
            RuleId.SAMPLER_EXPORTS,
            RuleId.SAMPLER_MISSING,
            RuleId.SAMPLER_FALLBACK,
        ),
    ),
    Symptom(
        "No GPU",
        ("gpu", "opencl", "npu", "llvmpipe", "vulkan"),
        "litert-bundler audit app-release.apk",
        "From Android 12, an app can open OpenCL or an NPU's driver only if its manifest declares "
        "it. The audit prints the lines to paste. On Linux, run `litert-bundler gpu`: the only "
        "Vulkan device may be software, such as llvmpipe.",
        (RuleId.VENDOR_UNDECLARED, RuleId.PLUGIN_UNREACHABLE, RuleId.DUPLICATE_LITERT),
    ),
    Symptom(
        "SIGILL on a Raspberry Pi",
        ("SIGILL", "illegal instruction", "raspberry", "avx"),
        "litert-bundler show dist/",
        "The library needs a newer CPU. `show` lists the CPU features that it needs. Google's "
        "Linux runtimes do not run on a Raspberry Pi 3 or 4, or on x86-64 without AVX. Build the "
        "runtime for your CPU, and state `cpu_features` in pins.yaml. For any target other than "
        "the host's own, `litert-bundler smoke` then emulates the oldest CPU that has those "
        "features.",
        (RuleId.CPU_FEATURES,),
    ),
    Symptom(
        "Google Play warns of 16 KB pages",
        ("16kb", "16k", "page size", "google play", "zipalign"),
        "litert-bundler audit app-release.apk",
        "The audit names each library that was linked for 4 KB pages, with the flags to link it "
        "again. It names each library that is stored unaligned in the APK. It also finds a "
        "library that an ELF editor has shifted, which looks aligned and still crashes.",
        (RuleId.PAGE_ALIGNMENT, RuleId.PAGE_OVERLAP, RuleId.RELRO_OVERRUN, RuleId.APK_PACKING),
    ),
    Symptom(
        "dlopen failed",
        ("dlopen", "UnsatisfiedLinkError", "cannot locate symbol", "undefined symbol", "not found"),
        "litert-bundler audit --load app-release.apk",
        "A library or a symbol is missing, or the system is older than the library needs. Name "
        "the APK or the folder that you ship, since a build can drop files. `--load` also loads "
        "each library with the real linker. For Android, run `litert-bundler fetch-bionic` first.",
        (
            RuleId.MISSING_DEPENDENCY,
            RuleId.UNRESOLVED_SYMBOL,
            RuleId.API_LEVEL,
            RuleId.GLIBC_VERSION,
            RuleId.ABI_GAP,
        ),
    ),
    Symptom(
        "A crash after a bump",
        ("crash", "SIGSEGV", "segfault", "bump", "upgrade"),
        "litert-bundler diff --check last-release/ dist/",
        "A function may have kept its name and changed its arguments, or a plug-in may come from "
        "another release. Run `litert-bundler accept` on a good release, and every later run "
        "refuses such a break. If only one model fails, try "
        "`litert-bundler smoke --model FILE --prompt Hello`.",
        (RuleId.ABI_BREAK, RuleId.DROPPED_FILE, RuleId.MIXED_VERSIONS, RuleId.GENERATE_FAILED),
    ),
)


def symptoms_in(text: str) -> list[Symptom]:
    """Case, spaces and punctuation make no difference, as in "16 KB"."""
    return [each for each in SYMPTOMS if any(_bare(word) in _bare(text) for word in each.words)]


def _bare(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()


def as_markdown() -> str:
    """The sections of docs/troubleshooting.md."""
    sections = []
    for each in SYMPTOMS:
        rules = ", ".join(f"`{rule}`" for rule in each.rules)
        sections.append(
            f"## {each.title}\n\n    {each.command}\n\n{each.text}\n\nRules: {rules}.\n"
        )
    return "\n".join(sections)
