"""The pages in docs/, taken apart so that tests can run and check them."""

import re

from support.extension import ROOT


def page_text(name):
    return (ROOT / "docs" / name).read_text()


def sections(text, level):
    """The text under each heading of that level, by heading."""
    pattern = rf"^#{{{level}}} (.*?)\n(.*?)(?=^#{{1,{level}}} |\Z)"
    return dict(re.findall(pattern, text, re.MULTILINE | re.DOTALL))


def sql_blocks(text):
    return re.findall(r"^```sql\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
