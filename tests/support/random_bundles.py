"""Small bundles whose libraries may no longer fit each other, for comparing with real loaders."""

from elfkit import build

SEARCH_PATHS = [["-rpath", "$ORIGIN"]] * 6 + [
    ["--disable-new-dtags", "-rpath", "$ORIGIN"],
    ["-rpath", "${ORIGIN}/."],
    ["-rpath", "$ORIGIN/../bundle"],
    ["-rpath", "$ORIGIN/elsewhere"],
    [],
]


def random_imports(rng, number, earlier):
    """The dependencies of library `number`, and code that uses some of the earlier libraries."""
    needs, code = [], ""
    for other, path in enumerate(earlier):
        used = rng.random() < 0.7
        if rng.random() < (0.85 if used else 0.3):
            needs.append(path)
        for declaration, use in (
            (f"int f{other}(void)", f"f{other}()"),
            (f"int d{other}", f"d{other}"),
        ):
            if used and rng.random() < 0.7:
                weak = "__attribute__((weak))" if rng.random() < 0.25 else ""
                code += f"extern {weak} {declaration};\n"
                code += f"int use_{use[:2]}_{number}(void) {{ return {use}; }}\n"
    return needs, code


def random_bundle(rng, root, target):
    """Each library is linked against earlier ones as they once were. What ships may differ."""
    linked_against = []
    for number in range(rng.randint(2, 4)):
        name = f"lib{number}.so"
        needs, imports = random_imports(rng, number, linked_against)
        exports = [f"int f{number}(void) {{ return 1; }}", f"int d{number} = 1;"]
        version = rng.choice([None, "V1 { global: *; };"])
        linked_against.append(
            build(root / "then" / name, "".join(exports), target, versions=version)
        )
        change = rng.random()
        if change < 0.08:
            exports.pop(rng.randrange(2))
        elif change < 0.35:
            version = rng.choice(
                [
                    None,
                    "V1 { global: *; };",
                    "V2 { global: *; };",
                    f"V1 {{ global: f{number}; }};",
                    "V1 { }; V2 { global: *; };",
                ]
            )
        elif change < 0.45:  # the function survives only as a version that is not the default
            old = rng.choice(["V1", "V2"])
            exports[0] = (
                f"int old{number}(void) {{ return 1; }} "
                f'asm(".symver old{number}, f{number}@{old}");'
            )
            version = f"V1 {{ global: d{number}; }}; V2 {{ }};"
        elif change < 0.49:
            continue
        build(
            root / "bundle" / name,
            "".join(exports) + imports,
            target,
            needs=needs,
            link=rng.choice(SEARCH_PATHS),
            versions=version,
        )
    (root / "bundle").mkdir(exist_ok=True)
    return root / "bundle"
