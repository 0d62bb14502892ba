import pytest
from elfkit import build
from license_expression import get_spdx_licensing
from litert_bundler.elf.library import read_library
from litert_bundler.engine.components import components_in, known_components


def test_each_component_has_a_valid_licence_and_a_link():
    licensing = get_spdx_licensing()
    for component in known_components().values():
        assert licensing.validate(component.license).errors == [], component.name
        assert component.license_url.startswith("https://") and component.copyright
        assert min(map(len, component.markers)) >= 10


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ('const char text[] = "./third_party/absl/base/log.cc: bad png sig";', ["Abseil", "stb"]),
        ("void kiss_fftr_alloc(void) {}", ["KISS FFT"]),
        ('const char text[] = "third_party/absl_like/log.cc";', []),
    ],
)
def test_a_component_is_known_by_a_text_or_a_symbol(tmp_path, code, names):
    assert components_in(read_library(build(tmp_path / "liba.so", code))) == names
