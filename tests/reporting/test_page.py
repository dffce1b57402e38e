"""Drives the page in Chromium. Every test fails on a console error or a network request."""

import shutil

import pytest

import bench
from tests.reporting.making import HIGH, LOW, blank_figures, failure, result, stored

pytestmark = [
    pytest.mark.drill,
    pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium"),
]

WIDE, NARROW = 1280, 360
TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
MINE = "</script><img src=x onerror=alert(1)>"
AWKWARD = ["__proto__", "10", "a \"b\" 'c' $& | `d` {{ 7 * 7 }}\r<!--", "long" * 60]
TASK, SUITE = "<b>maze</b> #1", "<i>'my' suite"


def steady(algo, env, level, **fields):
    finals = [level + seed for seed in range(5)]
    return result(algo, env, finals, suites=[SUITE], **fields)


def results():
    """`ppo` ends highest, and the user's algorithm learns soonest."""
    for env in (TASK, "b", "c"):
        yield steady("ppo", env, 90)
        sooner = [[0, 90 + seed, 50 + seed] for seed in range(5)]
        losses = {"<u>loss": [[None, 2, 1]] * 5}
        yield steady(MINE, env, 50, scores=sooner, metrics=losses, seconds=[0, 15, 30])
        for algo, level in zip(("dqn", "c51", "a2c", "iqn"), (70, 65, 60, 55), strict=True):
            yield steady(algo, env, level)
        yield from (steady(algo, env, 10 * index) for index, algo in enumerate(AWKWARD))
    yield result("sac", "d", HIGH, suites=["control"])
    yield result("td3", "d", [*LOW[:3], None], suites=["control"], diverged={3: 500})
    yield failure("ddpg", "d", [0, 1]).model_copy(update={"suites": ["control"]})


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """Of the page alone, as if it had been sent."""
    folder = tmp_path_factory.mktemp("page")
    with pytest.MonkeyPatch.context() as patch:
        blank_figures(patch)
        page = bench.report(stored(folder / "results", results()))
    return shutil.copy(page, folder / "sent.html").as_uri()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser, address):
    pages, requests, problems = [], [], []

    def open_page(width=WIDE, **options):
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: problems.append(dialog.dismiss()))
        page.goto(address)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert {url for url in requests if not url.startswith("data:")} == {address}
    assert not problems


def shown(page, selector):
    return page.locator(selector).locator("visible=true")


def choose_suite(page, name):
    page.select_option("[name=suite]", label=name)
    page.locator(".shown > h2", has_text=name).wait_for()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def hovered(page, chart):
    """The tooltip at the top right of a chart."""
    area = chart.locator(".u-over")
    # A scroll or a redraw that is still under way takes the tooltip away again.
    for _ in range(50):
        area.hover(position={"x": area.bounding_box()["width"] - 2, "y": 2})
        page.evaluate(TWO_FRAMES)
        if page.locator(".tooltip div").count():
            break
    rows = page.locator(".tooltip div").all()
    return {row.locator(".name").text_content(): row.text_content() for row in rows}


@pytest.mark.parametrize("width", [WIDE, NARROW])
def test_a_reader_chooses_a_suite_a_metric_and_algorithms(opened, width):
    page = opened(width)
    assert shown(page, ".cards a").all_text_contents() == [SUITE, "control"] and fits(page)
    page.click(".cards a")
    page.locator(".shown .facts").first.wait_for()
    assert page.input_value("[name=suite]") == page.url.partition("#")[2]
    facts = shown(page, ".facts b")
    assert facts.all_text_contents() == ["ppo", "+0.20", "better", "2.00 s", MINE]
    assert "Against ppo: worse (−0.40)" in shown(page, ".facts .own").text_content()
    assert "3.00× the time of ppo" in shown(page, ".facts .own").text_content()
    last = shown(page, ".facts .own").bounding_box()
    assert last["y"] + last["height"] < 800 and fits(page)

    page.select_option("[name=metric]", "auc")
    assert shown(page, ".lead").text_content().startswith(f"{MINE} leads ppo")
    assert shown(page, ".board .name").first.text_content() == MINE
    assert "area under the curve" in shown(page, ".overview .chart").last.text_content()

    chart = shown(page, ".tasks .chart").first
    values = hovered(page, chart)
    assert list(values) == ["ppo", "dqn", MINE, AWKWARD[3], AWKWARD[2]]
    assert values["ppo"].startswith("ppo92[") and fits(page)
    shown(page, ".board label").filter(has_text="dqn").click()
    shown(page, ".chips label").filter(has_text="a2c").click()
    assert list(hovered(page, chart))[:3] == ["ppo", "a2c", MINE]
    assert shown(page, ".board label").filter(has_text="a2c").locator("input").is_checked()
    shown(page, "[name=axis]").select_option("seconds")
    assert hovered(page, chart).keys() == {MINE}
    assert page.text_content(".tooltip > b") == "6 s"

    choose_suite(page, "control")
    assert shown(page, ".lead").text_content().startswith("sac leads td3")
    page.go_back()
    page.locator(".shown > h2", has_text=SUITE).wait_for()


def test_a_task_opens_to_its_seeds_and_names_stay_text(opened):
    page = opened(NARROW)
    choose_suite(page, SUITE)
    assert set(AWKWARD) < set(shown(page, ".chips .name").all_text_contents())
    shown(page, ".tasks button").filter(has_text=TASK).click()
    assert page.text_content("dialog h2") == TASK
    titles = page.locator("dialog .chart figcaption").all_text_contents()
    assert titles == [f"{MINE}: each seed's return, by environment steps", "<u>loss"]
    assert page.locator("dialog .strip i").count() == 10 * 5
    page.locator("dialog label").filter(has_text="ppo").click()
    page.select_option("[name=seed]", label="seed 1")
    values = hovered(page, page.locator("dialog .scores"))
    assert values == {"seed 4": "seed 494", "seed 1": "seed 191"}
    assert page.evaluate("(d => d.scrollWidth <= d.clientWidth)(document.querySelector('dialog'))")
    assert page.locator("body u, main b:text-is('maze'), img[src=x]").count() == 0
    page.keyboard.press("Escape")

    choose_suite(page, "control")
    shown(page, ".tasks button").click()
    for algo, note in (("td3", "Seed 3 diverged."), ("ddpg", "Seed 0 failed. Seed 1 failed.")):
        page.locator("dialog label").filter(has_text=algo).click()
        assert page.text_content("dialog .note") == note


def test_tables_sort_and_no_choice_of_algorithms_breaks_a_chart(opened):
    page = opened()
    choose_suite(page, "control")
    for table in (".board", "#table-aggregate-control"):
        for expected in (["sac", "td3"], ["td3", "sac"]):
            shown(page, f"{table} th").filter(has_text="Mean").click()
            names = shown(page, f"{table} td:has(i, input)").all_text_contents()
            assert names == expected
    for box in shown(page, ".chips input").all():
        box.uncheck()
    shown(page, ".tasks canvas").wait_for()
    shown(page, "[name=others]").uncheck()
    assert shown(page, "canvas").count() == 0


def test_without_javascript_every_chapter_and_figure_shows(opened):
    page = opened(NARROW, java_script_enabled=False)
    assert shown(page, "main > section").count() == 4
    assert shown(page, "img").count() == page.locator("img").count() > 10
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 1000)")
    assert shown(page, ".lead").count() == 3
    assert shown(page, "select, input, canvas").count() == 0 and fits(page)
