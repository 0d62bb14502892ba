import re
import runpy

import pytest
from elfkit import ANDROID, SAMPLER
from litert_bundler.graph.usage import COMMANDS
from litert_bundler.pins.document import Document
from litert_bundler.pins.parse import parse_pins
from workspace import CHECKOUT

PAGES = {
    path: path.read_text()
    for path in [*sorted(CHECKOUT.glob("*.md")), *sorted(CHECKOUT.glob("docs/**/*.md"))]
}


def page(name):
    return PAGES[CHECKOUT / name]


def yaml_blocks(name):
    return re.findall(r"```yaml\n(.*?)```", page(name), re.DOTALL)


@pytest.mark.parametrize(
    ("index", "pages"),
    [("docs/README.md", "docs/[a-z]*.md"), ("CONTRIBUTING.md", "docs/contributing/*.md")],
)
def test_every_page_is_listed(index, pages):
    listed = re.findall(r"^\| \[.*?\]\((.*?)\)", page(index), re.MULTILINE)
    assert {(CHECKOUT / index).parent / name for name in listed} == set(CHECKOUT.glob(pages))


def test_the_generated_pages_are_their_tables():
    for path, text in runpy.run_path(CHECKOUT / "tests/regenerate.py")["pages"]():
        assert path.read_text() == text, "run `python tests/regenerate.py`"


def test_every_command_and_variable_is_documented():
    source = "".join(path.read_text() for path in CHECKOUT.glob("tasks/**/*.py"))
    for name in (*COMMANDS, *re.findall(r"LITERT_BUNDLER_[A-Z_]+", source)):
        assert f"`{name}" in page("docs/commands.md") + page("docs/builds.md")


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[path]):
        target = (path.parent / file).resolve() if file else path
        headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
        assert not anchor or anchor in [
            heading.lower().replace(" ", "-") for heading in headings
        ], (file, anchor)


def test_the_pins_in_the_docs_and_examples_can_be_read():
    whole, *fragments = yaml_blocks("docs/pins.md")
    whole = whole.replace("targets:", f"upstream: {{repository: a, commit: {'1' * 40}}}\ntargets:")
    fragments += yaml_blocks("docs/patches.md")
    for builds in yaml_blocks("docs/builds.md"):
        pins = parse_pins(Document("pins.yaml", whole + "".join(fragments) + builds))
        assert pins.targets[ANDROID].waivers
    examples = map(Document.read, CHECKOUT.glob("examples/*/pins.yaml"))
    assert len([parse_pins(each, allow_unpinned=True) for each in examples]) == 5


@pytest.mark.parametrize("name", ["docs/using.md", "docs/outputs.md"])
def test_the_lines_that_add_upstreams_files_can_be_read(name):
    [block] = [block for block in yaml_blocks(name) if block.startswith("upstream:")]
    pins = parse_pins(Document("pins.yaml", f"version: 0.20.1\n{block}"), allow_unpinned=True)
    assert pins.targets["linux-x86_64"].sources[0].files


def test_each_step_of_the_migration_can_be_read():
    script, shim = yaml_blocks("docs/migrating.md")
    bazel = (CHECKOUT / "examples/from-source/pins.yaml").read_text().partition("\npackage:")[0]
    kinds = []
    for text in (script, bazel, bazel.replace("[runtime]", "[runtime, proxy]") + shim):
        pins = parse_pins(Document("pins.yaml", text), allow_unpinned=True)
        assert pins.targets[ANDROID].target.floor == (24,)
        kinds.append([build.kind for build in pins.targets[ANDROID].builds])
    assert kinds == [["command"], ["bazel"], ["bazel", "cc"]]


def test_the_readmes_finding_is_what_audit_prints(project):
    project.faulty_pair()
    said = project.run(
        "audit", f"vendor/{ANDROID}/libLiteRtLm.so", f"vendor/{ANDROID}/{SAMPLER}", ok=False
    ).stdout
    assert said.startswith(re.search(r"```console\n.*?\n(.*?)```", page("README.md"), re.DOTALL)[1])
