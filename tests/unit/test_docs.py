import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def anchors(page):
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
        for title in re.findall(r"(?m)^#+ (.*)", page.read_text())
    }


def test_every_link_of_the_manual_leads_somewhere_and_the_readme_has_every_page():
    pages, broken = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], []
    for page in pages:
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            broken += (
                [] if target.exists() and (not anchor or anchor in anchors(target)) else [(page.name, file, anchor)]
            )
    assert broken == []
    assert [
        page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in (ROOT / "README.md").read_text()
    ] == []
