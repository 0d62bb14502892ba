"""The rules that a plug-in will be found, and can be used, by the library that opens it."""

from collections.abc import Iterator, Mapping

from .. import engine
from ..elf.library import Library
from ..engine import plugins
from ..engine.constants import Prefix, strings_with
from ..engine.plugins import Lookup, Opening
from ..engine.runtime import litert_of, unused_plug_ins
from ..findings import Finding, Skipped
from ..findings.rules import RuleId
from ..loader.bundle import Bundle
from ..loader.resolver import Resolver
from .linking import ADD_ORIGIN

_EXTRACT = (
    "Set `packaging.jniLibs.useLegacyPackaging = true` in the app's Gradle file, "
    "or have the app copy the file into a folder of its own."
)


def check_plugins(bundle: Bundle, resolver: Resolver) -> Iterator[Finding | Skipped]:
    runtime = engine.find_runtime(bundle.libraries.values())
    app = {**(bundle.other_packages or {}), **bundle.libraries}
    unused = unused_plug_ins(app)
    for file in sorted(unused.keys() & bundle.libraries.keys()):
        message = (
            f"{unused[file].name} has a built-in equivalent, and will never call this plug-in."
        )
        yield Finding.of(RuleId.PLUGIN_UNUSED, file, message)
    for opening in plugins.searched_for(bundle.libraries):
        if opening.file not in unused and not _is_reachable(opening, resolver):
            yield _off_the_search_path(opening, runtime)
    for library in bundle.libraries.values():
        yield from _check_entry_point(library, app)
    yield from _check_dsp_files_are_present(bundle)
    if not bundle.extracted:
        yield from _check_files_read_from_a_folder(bundle)


def _check_entry_point(plug_in: Library, app: Mapping[str, Library]) -> Iterator[Finding | Skipped]:
    kind = plugins.kind_of(plug_in.name)
    if not kind or not kind.entry_points or not (litert := litert_of(app)):
        return
    asked_for = sorted(strings_with(Prefix.LITERT, litert).intersection(kind.entry_points))
    if not asked_for:
        reason = f"{litert.name} names no known entry point of {plug_in.name}"
        yield Skipped.of(RuleId.DISPATCH_EXPORTS, reason)
    elif not any(map(plug_in.exports, asked_for)):
        message = (
            f"{litert.name} looks up {' or '.join(asked_for)}, which this plug-in does not export."
        )
        yield Finding.of(RuleId.DISPATCH_EXPORTS, plug_in.name, message)


def _is_reachable(opening: Opening, resolver: Resolver) -> bool:
    """Whether the opener finds the file by itself, or thanks to a library that loads it."""
    if resolver.find(opening.file, [opening.opener]):
        return True
    plug_in = resolver.libraries[opening.file]
    for root in resolver.libraries.values():
        closure = resolver.closure(root)
        requesters = closure.chains.get(opening.opener)
        if not requesters or root is plug_in:
            continue
        if plug_in in closure.libraries or resolver.find(opening.file, requesters):
            return True
    return False


def _off_the_search_path(opening: Opening, runtime: Library | None) -> Finding:
    opener = opening.opener
    message = f"It opens {opening.file} by bare name, but its own search path has no $ORIGIN."
    if opener is runtime and opening.kind is plugins.SAMPLER:  # users' waivers have this id
        return Finding.of(RuleId.MISSING_DEPENDENCY, opener.name, message, ADD_ORIGIN)
    if not any(symbol.name == "dlopen" for symbol in opener.symbols.imports):
        message = (
            f"It names {opening.file}, but its own search path has no $ORIGIN. It does not import "
            "dlopen, so another library may be what opens the plug-in."
        )
    elif not runtime:  # LiteRT's own Python package gives it the folder, for one
        message += " The program has to tell it the plug-in's folder."
    else:
        message += f" {opening.kind.harm}"
        return Finding.of(RuleId.PLUGIN_UNREACHABLE, opener.name, message, ADD_ORIGIN)
    return Finding.of(RuleId.PLUGIN_UNREACHABLE, opener.name, message, ADD_ORIGIN, "warning")


def _check_dsp_files_are_present(bundle: Bundle) -> Iterator[Finding]:
    present = {*bundle.libraries, *bundle.dsp_files, *bundle.unreadable}
    for opening in plugins.openings(bundle.libraries.values()):
        if opening.kind.lookup is Lookup.DSP and opening.file not in present:
            message = f"It asks the DSP to load {opening.file}, which is not in the same folder."
            yield Finding.of(
                RuleId.PLUGIN_UNREACHABLE,
                opening.opener.name,
                f"{message} {opening.kind.harm}",
                f"Add {opening.file} from the same SDK release, unless it comes from elsewhere.",
                "warning",
            )


def _check_files_read_from_a_folder(bundle: Bundle) -> Iterator[Finding]:
    """Bionic can open a library inside an APK. A folder scan and a DSP see only real files."""
    for file in (*bundle.libraries, *bundle.dsp_files):
        kind = plugins.kind_of(file)
        if kind and kind.lookup is not Lookup.BARE_NAME:
            message = (
                "This plug-in must be a file in a folder, but extractNativeLibs is false, so "
                f"Android leaves it inside the APK. {kind.harm}"
            )
            yield Finding.of(RuleId.PLUGIN_UNREACHABLE, file, message, _EXTRACT, "warning")
