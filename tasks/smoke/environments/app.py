"""What some libraries ask of Android, when an app opens them."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...elf.library import Library
from ...elf.symbols import Symbol
from ...engine.constants import libraries_named_by
from ...engine.plugins import vendor_libraries
from ...loader.android_api import PUBLIC_LIBRARIES
from ...loader.resolver import Resolver


@dataclass(frozen=True)
class App:
    public: list[str]  # the system libraries that it may use
    imports: dict[str, list[Symbol]]  # those that it links or names, with what must be in each
    api_level: int  # the oldest on which it loads
    permitted: list[str]  # the folders in which its files really lie, since some may be links


def app_for(resolver: Resolver, opened: Iterable[Library]) -> App | None:
    """None for Linux.

    The app is taken to declare the target's `system_libraries`, and the vendor libraries that the
    AAR's manifest declares.
    """
    if not resolver.target.android:
        return None
    public = [*PUBLIC_LIBRARIES, *resolver.target.system_libraries]
    for library in resolver.libraries.values():
        public += sorted(vendor_libraries(library) - resolver.libraries.keys())
    api_level = max(resolver.oldest_release(library) for library in opened)[0]
    folders = {str(library.path.resolve().parent) for library in resolver.libraries.values()}
    return App(list(dict.fromkeys(public)), _imports(resolver), api_level, sorted(folders))


def _imports(resolver: Resolver) -> dict[str, list[Symbol]]:
    """All of the bundle counts, since the runtime opens its plug-ins by itself.

    What is optional counts only if every device that the target supports has it.
    """
    system, minimum = resolver.system, resolver.target.floor or resolver.system.oldest_version
    imports: dict[str, list[Symbol]] = {}
    for library in resolver.libraries.values():
        named = sorted(libraries_named_by(library) & PUBLIC_LIBRARIES.keys())
        certain = [name for name in named if (PUBLIC_LIBRARIES[name],) <= minimum]
        for name in (*resolver.closure(library).system, *certain):
            imports.setdefault(name, [])
        for binding in resolver.bindings(library):
            provider = (binding.provider or "").partition(" or ")[0]
            if provider in imports and (not binding.symbol.weak or binding.since <= minimum):
                imports[provider].append(binding.symbol)
    for name, symbols in imports.items():  # A stub has no dependencies to pass them on from.
        for dependency in system.dependencies(name):
            symbols += imports.get(dependency, ())
    return imports
