"""The page as Chromium shows it."""

import json
import shutil

import pytest
from browser import Browser

OF_A_JOB = ["timeline", "machine", "memory"]
OF_SIZES = ["scaling", "frontier"]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("chromium")
    if not program:
        pytest.skip("chromium is not installed")
    started = Browser(program, tmp_path_factory.mktemp("chromium"))
    yield started
    started.close()


def each(browser, selector, what="textContent"):
    return browser.value(f"[...document.querySelectorAll('{selector}')].map((e) => e.{what})")


def opened(browser, made, **options):
    """The names of the pictures, once the page has proved sound."""
    browser.open(made.path, **options)
    assert browser.complaints() == []
    assert [url for url in browser.requests() if not url.startswith("data:")] == [
        made.path.as_uri()
    ]
    assert each(browser, "main > :first-child", "tagName") == ["H1"]
    words = browser.value("document.body.innerText")
    assert [word for word in ("NaN", "undefined", "null", "Infinity") if word in words] == []
    assert all(each(browser, ".picture", "querySelectorAll('.trace path').length"))
    assert browser.value("document.documentElement.scrollWidth <= innerWidth")
    return each(browser, ".picture", "id")


def hover_over(browser, selector):
    box = each(browser, selector, "getBoundingClientRect().toJSON()")[0]
    browser.mouse("Moved", box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    browser.wait_for("document.querySelector('.hovertext')")
    return each(browser, ".hovertext")[0]


def test_a_simulation_can_be_hovered_zoomed_darkened_and_printed(browser, page):
    made = page(
        "simulate --model gpt2 --gpu 3090 --gpus 2 --nodes 2 --strategy zero2 --grad-accum 4"
        " --set training.offload.optimizer=cpu --set data.cpu_per_sample=5ms"
    )
    assert opened(browser, made) == OF_A_JOB + OF_SIZES
    assert each(browser, "h2")[-1].startswith("Assumed")
    lanes = made.data["jobs"][0]["timeline"]["lanes"]
    assert len(each(browser, "#timeline .point")) == sum(len(lane["bars"]) for lane in lanes)
    assert len(set(each(browser, "#machine .js-line", "style.stroke"))) > 1
    assert "forward" in hover_over(browser, "#timeline .point")

    box = each(browser, "#timeline .nsewdrag", "getBoundingClientRect().toJSON()")[0]
    y, button = box["y"] + 20, {"button": "left", "clickCount": 1}
    browser.mouse("Pressed", box["x"] + box["width"] / 4, y, buttons=1, **button)
    browser.mouse("Moved", box["x"] + box["width"] / 2, y, buttons=1, button="left")
    (whole,) = each(browser, "#timeline .chart", "layout.xaxis.range[1]")
    browser.mouse("Released", box["x"] + box["width"] / 2, y, **button)
    browser.wait_for("document.querySelector('#timeline .chart').layout.xaxis.range[0] > 0")
    (shown,) = each(browser, "#timeline .chart", "layout.xaxis.range")
    assert shown == pytest.approx([whole / 4, whole / 2], rel=0.02)

    def backgrounds():
        return set(each(browser, ".main-svg:first-child", "style.backgroundColor"))

    assert backgrounds() == {"rgb(255, 255, 255)"}
    browser.prefer("dark")
    browser.wait_for("document.documentElement.classList.contains('dark')")
    assert backgrounds() == {"rgb(23, 27, 34)"}
    browser.value("dispatchEvent(new Event('beforeprint'))")
    assert backgrounds() == {"rgb(255, 255, 255)"}
    assert max(each(browser, ".main-svg", "clientWidth")) <= 700
    assert browser.complaints() == []


def test_names_stay_text(browser, page):
    name = '</script><!--<img src=x onerror="window.ran=1"><a href="#x">&amp;{data}%{x}</a>'
    job = {
        "model": "gpt2",
        "cluster": {"gpu": {"like": "rtx-3090", "name": name}, "gpus_per_node": 2},
        "training": {"strategy": "ddp"},
    }
    option = "gpu={like: a100, name: <i>x</i>}"
    made = page(f"compare - --as-stated --with '{option}'", stdin=json.dumps(job))
    assert opened(browser, made) == ["gains", *OF_SIZES, *OF_A_JOB]
    assert name in each(browser, "#machine .caption")[0]
    assert each(browser, "#gains .ytick text") == [option]
    assert each(browser, "#scaling .legendtext")[1] == option
    assert name in hover_over(browser, "#scaling .point")
    assert each(browser, "body img, body a:not(.modebar-btn), body i") == []
    assert browser.value("window.ran") is None

    browser.value("document.querySelectorAll('nav button')[1].click()")
    assert "2 x <i>x</i>" in each(browser, "#machine .caption")[0]


@pytest.mark.parametrize(
    ("line", "pictures"),
    [
        ("simulate --model llama-2-70b --gpu t4", [*OF_A_JOB, "scaling"]),
        ("plan --model gpt2 --gpu t4 --gpus 2 --samples 1e6 --deadline 1min", OF_SIZES + OF_A_JOB),
        (
            "compare --model gpt2 --gpu t4 --as-stated --sweep gpus=1..4",
            ["sweep", *OF_SIZES, *OF_A_JOB],
        ),
        ("explain examples/rwkv/train.log", []),
    ],
)
def test_other_answers_are_drawn_on_a_phone(browser, page, line, pictures):
    assert opened(browser, page(line), scheme="dark", width=420) == pictures
