"""docs/guarantees.md states the limits that the source has."""

import re

from support.extension import ROOT

UNITS = {"KIB": 2**10, "MIB": 2**20, "GIB": 2**30}


def test_every_limit_is_stated_with_its_value():
    source = (ROOT / "ext/util/limits.h").read_text().replace("(size_t)", "")
    defined = {
        name: eval(value, dict(UNITS))
        for name, value in re.findall(r"#define LIMIT_(\w+) ([^/\n]+)", source)
    }
    page = (ROOT / "docs/guarantees.md").read_text()
    stated = {
        name: int(number.replace(",", "")) * UNITS.get(unit.upper(), 1)
        for number, unit, name in re.findall(r"\| ([\d,]+) ?(\w*) \| `(\w+)` \|", page)
    }
    assert stated == defined and len(defined) > 20
    assert [p for p in ROOT.glob("ext/**/*.[ch]") if "#define LIMIT_" in p.read_text()] == [
        ROOT / "ext/util/limits.h"
    ]
