import re

import pytest

from docs.tables import GENERATED, PAGES, current
from tests.helpers import ROOT


def test_the_generated_tables_are_current():
    pages = [page for page in PAGES if GENERATED.search(page.read_text("utf-8"))]
    assert len(pages) == 3
    for page in pages:
        assert page.read_text("utf-8") == current(page), "run `python -m docs.tables`"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
