"""The page, in a real browser."""

import pytest

from tests.support import browser, traced
from tests.support.command import wavetank
from tests.support.reports import simulate, variant
from tests.support.results import kernel_rows
from tests.support.traced import SCALE, TEMPLATE
from wavetank.results.trace.options import FORMATS, TraceOptions

HOSTILE = '=1+2,"é" \'</script><img src=x onerror=alert(1)>'


@pytest.fixture(scope="module")
def chromium():
    with browser.chromium() as started:
        yield started


@pytest.fixture
def page_of(chromium, tmp_path):
    def open_page(folder, **options):
        wavetank("report", folder, "--html", tmp_path / "page.html")
        return browser.opened(chromium, tmp_path / "page.html", **options)

    return open_page


def tooltips(page):
    """What the timeline says under a pointer that goes along each of its rows."""
    return page.evaluate("""() => {
        const canvas = document.querySelector("canvas"), box = canvas.getBoundingClientRect();
        const tooltip = document.getElementById("tooltip"), found = {};
        for (let y = 24; y < box.height; y += 16) for (let x = 0; x < box.width; x += 12) {
            const place = { clientX: box.left + x, clientY: box.top + y };
            canvas.dispatchEvent(new PointerEvent("pointermove", place));
            if (!tooltip.hidden) found[tooltip.textContent.split("\\n")[0]] ??= place;
        }
        return found;
    }""")


def test_the_timeline_leads_to_a_kernel_and_its_source_to_its_instructions(page_of, everything):
    with page_of(everything) as page:
        spans = tooltips(page)
        assert {SCALE, TEMPLATE, traced.OUTER, "hipMemcpy", "copy host to device"} <= set(spans)
        assert page.locator("article:visible h2").inner_text() == SCALE
        page.mouse.click(*spans[TEMPLATE].values())
        article = page.locator("article:visible", has_text=TEMPLATE)
        article.wait_for()
        if everything.name == "functional":
            assert "run with --mode timing" in page.locator(".warning").inner_text()
            return
        assert article.locator(".sentence").inner_text().startswith("Bound by launch overhead")
        assert article.locator(".roofline circle").count() >= 2
        line = article.locator(".source tr", has_text="data[threadIdx.x] += B")
        [text] = [it for it in traced.SOURCE.read_text().splitlines() if "hacked" in it]
        assert line.locator("td").last.text_content() == text
        line.click()
        assert "global_load_dword" in "".join(
            article.locator(".instructions .marked").all_inner_texts()
        )
        assert "vector memory" in article.locator(".details").inner_text()


def test_a_kernels_name_stays_text_everywhere_and_a_narrow_page_fits(page_of, tmp_path):
    trace = TraceOptions(frozenset(FORMATS))
    folder = simulate(tmp_path / "run", "v_add_f32 v1, v0, v0", name=HOSTILE, trace=trace)
    with page_of(folder, width=360) as page:
        assert page.locator("article h2").text_content() == HOSTILE
        assert page.locator("#kernels a").get_attribute("title") == HOSTILE
        assert list(tooltips(page)) == [HOSTILE]
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert f"1. {HOSTILE}\n" in wavetank("report", folder).stdout
    [start] = traced.named(traced.ctf_events(folder), "kernel_start")
    assert start.fields["kernel_name"] == HOSTILE
    assert HOSTILE in [packet.track_event.name for packet in traced.perfetto_packets(folder)]
    cells = [row["name"] for row in kernel_rows(folder)]
    cells += [row["Name"] for row in traced.table(folder, "kernel_stats")]
    for name in ("kernel_trace", "counter_collection"):
        cells += [row["Kernel_Name"] for row in traced.table(folder, name)]
    assert set(cells) == {f"'{HOSTILE}"} and len(cells) > 4


def test_many_kernels_are_filtered_and_the_timeline_zooms(page_of, plain, tmp_path):
    rows = [
        {"name": f"kernel_{it % 12}", "start_ns": 2000 * it, "duration_ns": 1500}
        for it in range(3000)
    ]
    with page_of(variant(plain, tmp_path / "run", rows)) as page:
        assert page.locator("canvas").get_attribute("data-spans") == "3000"
        page.locator("canvas").dblclick(position={"x": 600, "y": 30})
        assert len(tooltips(page)) == 1
        page.get_by_role("button", name="All").click()
        assert len(tooltips(page)) > 1
        page.get_by_role("searchbox").fill("L_11")
        page.locator("#kernels tbody tr:visible").click()
        page.locator("article:visible", has_text="kernel_11").wait_for()
