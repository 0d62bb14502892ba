"""The one table of rules. Findings, `explain`, waivers and docs/rules.md all come from it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

Severity = Literal["error", "warning"]


class RuleId(StrEnum):
    """Users write these in waivers, so an id never changes."""

    NOT_ELF = "not-elf"
    WRONG_MACHINE = "wrong-machine"
    MALFORMED_ELF = "malformed-elf"
    TEXT_RELOCATIONS = "text-relocations"
    WRITABLE_CODE = "writable-code"
    EXECUTABLE_STACK = "executable-stack"
    PAGE_ALIGNMENT = "page-alignment"
    PAGE_OFFSET = "page-offset"
    PAGE_OVERLAP = "page-overlap"
    RELRO_OVERRUN = "relro-overrun"
    MISSING_DEPENDENCY = "missing-dependency"
    UNRESOLVED_SYMBOL = "unresolved-symbol"
    WEAK_UNRESOLVED = "weak-unresolved"
    SONAME = "soname"
    SYSTEM_NAME = "system-name"
    UNSAFE_RUNPATH = "unsafe-runpath"
    API_LEVEL = "api-level"
    GLIBC_VERSION = "glibc-version"
    CPU_FEATURES = "cpu-features"
    ANDROID_FILE_NAME = "android-file-name"
    ABI_GAP = "abi-gap"
    NAME_COLLISION = "name-collision"
    VENDOR_UNDECLARED = "vendor-undeclared"
    APK_PACKING = "apk-packing"
    RUNTIME_EXPORTS = "runtime-exports"
    HEADER_MISMATCH = "header-mismatch"
    SAMPLER_EXPORTS = "sampler-exports"
    SAMPLER_MISSING = "sampler-missing"
    DISPATCH_EXPORTS = "dispatch-exports"
    PLUGIN_UNREACHABLE = "plugin-unreachable"
    PLUGIN_UNUSED = "plugin-unused"
    DUPLICATE_LITERT = "duplicate-litert"
    CXX_MISMATCH = "cxx-mismatch"
    LEAKED_SYMBOLS = "leaked-symbols"
    SHADOWS_SYSTEM = "shadows-system"
    MIXED_VERSIONS = "mixed-versions"
    STRIP_DAMAGE = "strip-damage"
    LOAD_FAILED = "load-failed"
    GENERATE_FAILED = "generate-failed"
    SAMPLER_FALLBACK = "sampler-fallback"
    SAMPLER_TYPE = "sampler-type"
    UNMET_REQUIREMENT = "unmet-requirement"
    CHECK_FAILED = "check-failed"
    CHECKSUM_MISMATCH = "checksum-mismatch"
    DROPPED_FILE = "dropped-file"
    ABI_BREAK = "abi-break"
    STALE_WAIVER = "stale-waiver"


RUNNING_RULES = (RuleId.LOAD_FAILED, RuleId.GENERATE_FAILED, RuleId.SAMPLER_FALLBACK)
"""Rules that run a bundle's code."""

BUMP_RULES = (RuleId.DROPPED_FILE, RuleId.ABI_BREAK)
"""Rules that compare two releases. Their waivers outlive a bump, so only a bump finds one stale."""


@dataclass(frozen=True)
class Rule:
    id: RuleId
    cause: str
    remedy: str
    severity: Severity = "error"
    audit_remedy: str = ""  # for `audit`, where `remedy` needs a project with a pins.yaml


def link_for_pages(size: int) -> str:
    return (
        f"No patch can repair this: link it again with `-Wl,-z,max-page-size={size} "
        f"-Wl,-z,common-page-size={size}`."
    )


BUILD_IT = (
    "To link it from source, add a `bazel` or `cc` entry under `builds:` in pins.yaml "
    "(docs/builds.md)."
)
_LINK_FOR_PAGES = f"{link_for_pages(16384)} For linux-arm64, use 65536 in both flags."
_RELINK = f"{_LINK_FOR_PAGES} {BUILD_IT}"
_RUNTIME_API = "The API of the LiteRT-LM runtime is `litert_lm_*`, `LiteRt*` and `kLiteRt*`."
_KEEP_EXPORTS = f"List its API in `keep_exports`, under `patch:` in pins.yaml. {_RUNTIME_API}"
_VERSION_SCRIPT = f"Link it with a version script that exports only its API. {_RUNTIME_API}"
_ACCEPT = "Then run `litert-bundler accept`, or pass `--accept` to `bump`."
_WAIVE = "Then waive this rule for the file or the `symbol` in pins.yaml, and package again."
_UNEDITED = "Start from the linker's unedited output, and let the patch step make the edits"

_TABLE = (
    Rule(
        RuleId.NOT_ELF,
        "A file is named like a library but is not an ELF file. It may be empty, a Git LFS "
        "pointer or a web page.",
        "Pin the library itself. For a Git LFS file, use a `git` source.",
        audit_remedy="Use the library itself. For a Git LFS file, run `git lfs pull`.",
    ),
    Rule(
        RuleId.WRONG_MACHINE,
        "A library is 32-bit, big-endian or for another processor than the target's. "
        "Hexagon DSP files are exempt on Android and linux-arm64.",
        "Use the build for this target, or move the file to the target that it was built for.",
    ),
    Rule(
        RuleId.MALFORMED_ELF,
        "A library is truncated, lacks a header or table that the loader requires, or has a "
        "relocation that Android refuses. The rule also fails if the library's tables contradict "
        "each other or readelf's output.",
        "Get a complete copy of the library, or link it again. Do not remove its section headers.",
    ),
    Rule(
        RuleId.TEXT_RELOCATIONS,
        "The loader would have to write into a library's code. Android refuses that, and "
        "so does SELinux.",
        "Compile the whole library, assembly included, as position-independent code (`-fPIC`).",
    ),
    Rule(
        RuleId.WRITABLE_CODE,
        "A segment is both writable and executable. Android refuses that, and so does SELinux.",
        "Link without `-N` or `--omagic`, and give no section both the `w` and the `x` flag.",
    ),
    Rule(
        RuleId.EXECUTABLE_STACK,
        "A library asks for an executable stack. `dlopen` refuses that from glibc 2.41 on, "
        "and Android never grants it.",
        "Link with `-Wl,-z,noexecstack`.",
    ),
    Rule(
        RuleId.PAGE_ALIGNMENT,
        "A PT_LOAD segment is aligned to less than the target's page size, "
        "or a library that stays inside an APK does not start on a 16 KB boundary.",
        _RELINK,
        audit_remedy=_LINK_FOR_PAGES,
    ),
    Rule(
        RuleId.PAGE_OFFSET,
        "A segment's file offset and address differ modulo the page size. "
        "glibc refuses the file; Android maps the wrong bytes.",
        f"{_UNEDITED}. If the unedited file also fails, link it again for this page size.",
    ),
    Rule(
        RuleId.PAGE_OVERLAP,
        "Two segments share a page, so the later one replaces the end of the earlier one. "
        "ELF editors that shift a file by 4 KB cause this while every alignment still looks right.",
        f"{_UNEDITED}. If the unedited file also fails, link it again for this page size.",
    ),
    Rule(
        RuleId.RELRO_OVERRUN,
        "The pages that the loader makes read-only after relocation also hold code or writable "
        "data, or reach past the end of the library. Android rounds the end of that range up, and "
        "glibc rounds it down.",
        _RELINK,
        audit_remedy=_LINK_FOR_PAGES,
    ),
    Rule(
        RuleId.MISSING_DEPENDENCY,
        "The loader will not find a dependency of a library. Either the dependency is in neither "
        "the bundle nor the system, or no `$ORIGIN` search path leads to it (Linux), or the "
        "version-needs table calls it by another name. For Android, this is only a warning in a "
        "third-party AAR or npm package.",
        "Add the dependency to the bundle, replace it with `replace_needed` under `patch:`, or "
        "list it under `system_libraries` if every device has it.",
        audit_remedy="Add the dependency to the bundle, or pass `--system-library NAME` if every "
        "device has it. An app or an AAR declares a vendor's library with `uses-native-library`.",
    ),
    Rule(
        RuleId.UNRESOLVED_SYMBOL,
        "A library imports a symbol that the loader cannot find, or cannot find in the required "
        "version, so `dlopen` fails. A plug-in cannot use the symbols of the library that "
        "opens it, unless it links that library.",
        "Pin the file from the same upstream commit as the library that should "
        "provide the symbols.",
        audit_remedy="Take the file from the same release as the library that should provide the "
        "symbols. If a dependency that every device has provides them, pass "
        "`--system-library NAME`.",
    ),
    Rule(
        RuleId.WEAK_UNRESOLVED,
        "A weak import belongs to a public Android library that is not among the dependencies. "
        "The file loads, the symbol is null on every device, and a call to it crashes.",
        "Add the Android library to DT_NEEDED. The patch step adds it if the library exists at "
        "`min_api`.",
        audit_remedy="Link against the Android library, so that it is listed in DT_NEEDED.",
    ),
    Rule(
        RuleId.SONAME,
        "A library's SONAME is not its file name, so libraries that depend on it look for another "
        "file. This is only a warning if there is no SONAME, or if no library depends on that "
        "name.",
        "Link with `-Wl,-soname,NAME`. The patch step sets the SONAME of every library in a "
        "bundle.",
        audit_remedy="Link with `-Wl,-soname,NAME`.",
    ),
    Rule(
        RuleId.SYSTEM_NAME,
        "An Android library has the name of a public system library. An app gets the system's "
        "copy, so symbols that only the bundled copy defines are not found.",
        "Leave the file out, or rename it and update the libraries that need it with "
        "`replace_needed` under `patch:`.",
        "warning",
        audit_remedy="Leave the file out, or rename it and relink the libraries that need it.",
    ),
    Rule(
        RuleId.UNSAFE_RUNPATH,
        "A Linux search path is relative or names a build folder, so libraries can be picked up "
        "from the working directory or from a folder that someone else controls. A build folder "
        "under `$ORIGIN` is a warning.",
        "Use RUNPATH `$ORIGIN`. The patch step sets it for every such library in a bundle.",
        audit_remedy="Link with `-Wl,-rpath,'$ORIGIN'` and no other search path.",
    ),
    Rule(
        RuleId.API_LEVEL,
        "A symbol, a system library or an ELF feature needs a newer Android than `min_api`.",
        "Raise `min_api`, or build the library for the older API level.",
        audit_remedy="Raise `minSdkVersion` or the wheel's tag, or build the library for the older "
        "API level.",
    ),
    Rule(
        RuleId.GLIBC_VERSION,
        "A symbol or an ELF feature needs a newer glibc than `glibc`, or a newer libstdc++, "
        "libgcc, libatomic or zlib than distributions with that glibc have.",
        "Raise `glibc`, or build the library on an older distribution.",
        audit_remedy="Raise the wheel's manylinux tag, or build the library on an older "
        "distribution.",
    ),
    Rule(
        RuleId.CPU_FEATURES,
        "A library needs a CPU feature that the target does not allow. A target allows the "
        "features of its ABI, those in `cpu_features`, and any that they imply. The library's "
        "needs are read from its start-up check or x86 ISA note. Without `cpu_features`, every "
        "feature is allowed.",
        "Add the feature to `cpu_features` if all your devices have it, or build the library "
        "for an older CPU (`-march`).",
        audit_remedy="Build the library for an older CPU (`-march`), or package it again and "
        "declare that it needs the feature.",
    ),
    Rule(
        RuleId.ANDROID_FILE_NAME,
        "An Android library is not named `lib*.so`, so Gradle or the installer leaves it out. "
        "Files that an app unpacks by itself, such as assets and the files of a wheel, are exempt.",
        "Name the library `lib*.so`, with no version suffix. Relink the libraries that need it "
        "against the new name.",
    ),
    Rule(
        RuleId.ABI_GAP,
        "One ABI folder of an app or an AAR lacks a library that another ABI folder has. Android "
        "installs only one folder, so devices of that ABI do not get the library. A file that is "
        "named for one CPU is exempt.",
        "Add the library for that ABI, or leave the ABI out with Gradle's `abiFilters`.",
        "warning",
    ),
    Rule(
        RuleId.NAME_COLLISION,
        "Two AARs for one app carry different libraries with the same file name. Gradle refuses "
        "to merge them, and with `pickFirst` one AAR gets the other's library.",
        "Use releases that carry the same file, or rename the library in one of them.",
        "warning",
    ),
    Rule(
        RuleId.VENDOR_UNDECLARED,
        "An AAR, or an APK that targets API 31 or later, opens OpenCL or an NPU's driver without "
        "declaring it. From Android 12 on, the GPU or NPU then goes unused.",
        "Declare it with `uses-native-library`. The finding has the lines to paste.",
        "warning",
    ),
    Rule(
        RuleId.APK_PACKING,
        "A library is compressed in an APK whose `extractNativeLibs` is false. "
        "Android refuses to install it.",
        "Store the library uncompressed and run `zipalign -P 16`, or set `extractNativeLibs` to "
        "true.",
    ),
    Rule(
        RuleId.RUNTIME_EXPORTS,
        "The bundle has no runtime, or the runtime does not export its C API.",
        "Pin or build a runtime that exports the `litert_lm_*` functions, and name "
        "it libLiteRtLm.so or liblitert-lm.so.",
    ),
    Rule(
        RuleId.HEADER_MISMATCH,
        "A header in the bundle declares a function with arguments that disagree with the "
        "runtime's bindings, the runtime's API revision or another header. A program that is "
        "built with the header links, and then crashes.",
        "Take the header from the same release as the runtime.",
    ),
    Rule(
        RuleId.SAMPLER_EXPORTS,
        "A sampler plug-in lacks a function that this runtime will look up, so the engine does "
        "not use the plug-in.",
        "Pin the sampler from the same upstream commit as the runtime.",
    ),
    Rule(
        RuleId.SAMPLER_MISSING,
        "The bundle has no GPU sampler, or has an accelerator with no sampler for the same GPU "
        "API. A sampler can be a plug-in or built in. Without it, decoding runs at about a third "
        "of the speed.",
        "Add upstream's sampler plug-in for this version, or waive this rule for a CPU-only "
        "bundle.",
        "warning",
    ),
    Rule(
        RuleId.DISPATCH_EXPORTS,
        "An NPU dispatch library lacks the entry point that this runtime looks up, so every NPU "
        "model fails. The name changed in 0.19.",
        "Take the dispatch library from the LiteRT release that the runtime was built with.",
    ),
    Rule(
        RuleId.PLUGIN_UNUSED,
        "The runtime has a GPU accelerator or a sampler built in, and tries the built-in version "
        "first. The plug-in is never called.",
        "Leave the file out of the bundle.",
        "warning",
    ),
    Rule(
        RuleId.PLUGIN_UNREACHABLE,
        "A library looks for a plug-in, by name or by scanning a folder, and will not find it. "
        "The GPU or NPU goes unused. This is only a warning if the app or the device could still "
        "supply the file.",
        "Put the plug-in beside the library that opens it. On Linux that library needs `$ORIGIN` "
        "in its search path, which the patch step adds.",
    ),
    Rule(
        RuleId.DUPLICATE_LITERT,
        "LiteRT is linked into the runtime, but a plug-in uses a separate libLiteRt.so. Each copy "
        "has its own state, so the plug-in works on objects of the other copy.",
        "Link the runtime against libLiteRt.so, or point the plug-in to the runtime with "
        "`replace_needed` under `patch:`.",
        audit_remedy="Use a runtime and plug-ins that share one copy of LiteRT.",
    ),
    Rule(
        RuleId.CXX_MISMATCH,
        "Two libraries pass C++ objects to each other, but were built on different standard "
        "libraries, which lay out strings and containers differently.",
        "Take both libraries from the same upstream release, or build both with the same C++ "
        "standard library.",
        "warning",
    ),
    Rule(
        RuleId.LEAKED_SYMBOLS,
        "A library exports protobuf's internals. On Android devices whose EGL driver loads the "
        "system's protobuf, the two copies mix and the app crashes.",
        _KEEP_EXPORTS,
        audit_remedy=_VERSION_SCRIPT,
    ),
    Rule(
        RuleId.SHADOWS_SYSTEM,
        "A Linux library exports symbols of libc, libstdc++, libgcc_s or zlib. A program that "
        "links the library gets those symbols instead of the system's, and so do the program's "
        "other libraries.",
        _KEEP_EXPORTS,
        "warning",
        audit_remedy=_VERSION_SCRIPT,
    ),
    Rule(
        RuleId.MIXED_VERSIONS,
        "A plug-in and the runtime are pinned to different upstream versions. "
        "They may link, and still disagree about the structures that they share. "
        "It is only a warning if the bundle generated text on the GPU in the same run.",
        "Pin both to one version, or show that they work together with `smoke: [cpu, gpu]`. If "
        "you have tried them on a device, or the library is not upstream's, waive this rule.",
        audit_remedy="Take the plug-in and the runtime from the same release.",
    ),
    Rule(
        RuleId.STRIP_DAMAGE,
        "A library passes as it is, but not after `llvm-strip`, which Gradle runs on every "
        "Android library. For Linux, only libraries that the patch step had to enlarge are "
        "stripped and checked.",
        f"{_UNEDITED}. patchelf 0.17 and older cause this damage.",
    ),
    Rule(
        RuleId.LOAD_FAILED,
        "A real `dlopen` with RTLD_NOW failed, crashed or hung, or the process did not "
        "then exit cleanly.",
        "Fix the file's other findings first. If there are none, debug the library's initialisers "
        "and finalisers.",
    ),
    Rule(
        RuleId.GENERATE_FAILED,
        "Asked to generate text with a model, the runtime crashed, hung, failed or gave the "
        "wrong text.",
        "Read the log. Pin every library from one upstream commit, and check that the CPU has "
        "the features that the bundle needs.",
    ),
    Rule(
        RuleId.SAMPLER_FALLBACK,
        "On the GPU backend the engine sampled on the CPU, which decodes at about a third of the "
        "speed, or it did not use the sampler plug-in of the bundle.",
        "Pin the sampler from the same upstream commit as the runtime, or remove a plug-in that "
        "the runtime has built in.",
    ),
    Rule(
        RuleId.SAMPLER_TYPE,
        "The runtime refuses a sampler type, as releases before 0.20 refuse greedy and top-k on "
        "the CPU. An app that asks for that type gets no answer.",
        "Have your wrapper ask for top-p instead. Top-p with `top_k` 1 equals greedy, and top-p "
        "with `top_p` 1 equals top-k. Then waive this rule.",
        "warning",
    ),
    Rule(
        RuleId.UNMET_REQUIREMENT,
        "The bundle lacks a file or an export that its target requires, or has a file that its "
        "target forbids.",
        "Correct the target's sources and builds, or change the requirement.",
    ),
    Rule(
        RuleId.CHECK_FAILED,
        "A command under the target's `checks` in pins.yaml failed on a copy of the bundle.",
        "Fix what the check reports, or the check itself.",
    ),
    Rule(
        RuleId.CHECKSUM_MISMATCH,
        "A file differs from the digest in its checksum file or manifest, or is present but not "
        "listed, or is listed but missing.",
        "Build the archives again, or download them again.",
    ),
    Rule(
        RuleId.DROPPED_FILE,
        "A file, a C API function or a target of the last release is gone. The bundle is compared "
        "with the API baseline in interface/. If there is no baseline, `bump` compares it with "
        "the old bundle.",
        f"Check that no wrapper uses what was removed. {_ACCEPT}",
        audit_remedy=f"Check that no wrapper uses what was removed. {_WAIVE}",
    ),
    Rule(
        RuleId.ABI_BREAK,
        "Since the last release, a C function kept its name but changed its arguments, its result "
        "or a type that they use. Code that was built for the old prototype still links, and then "
        "crashes.",
        f"Port the code that calls the changed functions. {_ACCEPT}",
        audit_remedy=f"Port the code that calls the changed functions. {_WAIVE}",
    ),
    Rule(
        RuleId.STALE_WAIVER,
        "A waiver matches no finding, so it could only hide a future finding.",
        "Remove the waiver from pins.yaml.",
    ),
)

RULES: dict[str, Rule] = {rule.id: rule for rule in _TABLE}


def as_markdown() -> str:
    """The table in docs/rules.md."""
    lines = ["| rule | cause |", "|---|---|"]
    for rule in _TABLE:
        mark = " (warning)" if rule.severity == "warning" else ""
        lines.append(f"| `{rule.id}`{mark} | {rule.cause} |")
    return "\n".join(lines)
