"""The built site, opened from files with the network off."""

from urllib.parse import urldefrag

import pytest
from playwright.sync_api import expect

from tests.browser.lab import pixels
from tests.lessons import LESSONS, ROOT, run_of
from tools.site.build import build

UNFOLD = "document.querySelectorAll('main details').forEach(fold => { fold.open = true; })"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    build(ROOT, folder, lambda path: run_of(path).notebook)
    return folder


def lesson(site, number):
    return (site / "notebooks" / f"{LESSONS[number - 1].stem}.html").as_uri()


def test_every_page_is_whole_and_narrow_and_asks_for_nothing_outside(site, offline_page):
    page, requests, links, places = offline_page, [], set(), set()
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 380, "height": 800})
    files = sorted(site.rglob("*.html"))
    assert len(files) == 3 + len(LESSONS) + len(list(ROOT.glob("docs/*.md")))
    for file in files:
        page.goto(file.as_uri())
        page.evaluate(UNFOLD)
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)"), file.name
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), file.name
        assert page.locator("nav a").count() == len(files)
        links.update(page.evaluate("[...document.links].map(link => link.href)"))
        ids = page.evaluate("[...document.querySelectorAll('[id]')].map(element => element.id)")
        places.update(f"{file.as_uri()}#{name}" for name in ids)
    places.update(file.as_uri() for file in site.rglob("*"))
    assert {link for link in links if not link.startswith("http")} <= places
    assert {url for url in requests if not url.startswith("data:")} <= places


def test_a_prediction_unfolds_to_a_picture_that_answers_the_pointer(site, offline_page):
    offline_page.goto(lesson(site, 5))
    cell = offline_page.locator(".cell", has_text="%explain a @ b")
    expect(cell.locator(".ndviz-explain")).to_be_hidden()
    cell.get_by_text("Show the result").click()
    a, b, result = cell.locator(".ndviz-card").all()
    result.locator("[data-from]").nth(6).hover()  # [1, 2]
    expect(a.locator(".is-lit")).to_have_text(["4", "5", "6"])
    expect(b.locator(".is-lit")).to_have_text(["0", "0", "2"])
    expect(cell.locator(".ndviz-readout")).to_contain_text("12")


def test_an_explorer_leaves_its_picture(site, offline_page):
    for number, call in ((2, "explore_shape("), (6, "explore_dtype("), (8, "explore(")):
        offline_page.goto(lesson(site, number))
        cell = offline_page.locator(".cell", has_text=call)
        expect(cell.locator(".ndviz").first).to_be_visible()
        expect(cell.first).to_contain_text("This is a still picture")


def test_a_solution_is_folded_until_it_is_asked_for(site, offline_page):
    offline_page.goto(lesson(site, 1))
    solution = offline_page.get_by_text("mirrored = cat[:, ::-1]")
    expect(solution).to_be_hidden()
    offline_page.get_by_text("Solution", exact=True).first.click()
    expect(solution).to_be_visible()


def test_the_page_follows_the_colour_scheme(site, offline_page):
    offline_page.goto(lesson(site, 1))
    prose = offline_page.locator(".prose").first
    light = pixels(prose)
    offline_page.emulate_media(color_scheme="dark")
    dark = pixels(prose)
    assert light.mean() > 200 > 50 > light.min() and dark.mean() < 60 < 200 < dark.max()


def test_the_manual_is_listed_in_the_order_of_the_readmes_table(tmp_path, offline_page):
    (tmp_path / "docs").mkdir()
    for name in "abc":
        (tmp_path / "docs" / f"{name}.md").write_text(f"# {name}")
    (tmp_path / "README.md").write_text("# Home\n[b](docs/b.md)\n\n[c](docs/c.md) [b](docs/b.md)")
    build(tmp_path, tmp_path / "site")
    offline_page.goto((tmp_path / "site" / "index.html").as_uri())
    expect(offline_page.locator("nav a")).to_have_text(["Home", "c", "b", "a"])


def test_links_are_carried_over_and_a_dead_one_stops_the_build(tmp_path, offline_page):
    root, site = tmp_path / "repository", tmp_path / "site"
    (root / "docs").mkdir(parents=True)
    (root / "docs" / "note.txt").write_text("kept")
    (root / "docs" / "a.md").write_text(
        "# A\n## Two `words`\n[home](../README.md) [note](note.txt)"
    )
    (root / "README.md").write_text("# Home\n[there](docs/a.md#two-words) in [docs](docs/)")
    build(root, site)
    offline_page.goto((site / "index.html").as_uri())
    expect(offline_page.locator("main a").last).to_have_attribute("href", "docs/a.html")
    offline_page.locator("main a").first.click()
    expect(offline_page.locator(":target")).to_have_text("Two words")
    assert urldefrag(offline_page.url).url == (site / "docs" / "a.html").as_uri()
    assert (site / "docs" / "note.txt").read_text() == "kept"

    (root / "README.md").write_text("# Home\n[gone](docs/b.md)")
    with pytest.raises(FileNotFoundError, match=r"README\.md links to docs/b\.md"):
        build(root, site)
