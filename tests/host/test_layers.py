"""Each folder of ext/ includes only itself and those above it in docs/internals.md."""

import re

from support.extension import ROOT

LAYERS = re.findall(r"(?m)^\| `ext/(\w+)[/.]", (ROOT / "docs" / "internals.md").read_text())


def test_no_include_points_up_the_layers():
    sources = [path.relative_to(ROOT / "ext") for path in (ROOT / "ext").rglob("*.[ch]")]
    assert {source.parts[0].removesuffix(".c") for source in sources} == set(LAYERS)
    for source in sources:
        text, layer = (ROOT / "ext" / source).read_text(), source.parts[0].removesuffix(".c")
        for included in re.findall(r'(?m)^#include "(\w+)/', text):
            assert LAYERS.index(included) <= LAYERS.index(layer), f"{source} includes {included}/"
        assert layer in ("sqlite", "lance") or "sqlite3" not in text, source
