"""The page, in a real Chromium."""

import pytest
from playwright.async_api import expect

from tests.support.browser import browsing
from tests.support.daemons import eventually, serving, serving_stores, simulated, store_of
from tests.support.objects import node, pod
from tests.support.programs import reserve_port
from tests.support.relay import Relay


async def test_first_load_a_live_change_holders_by_keyboard_and_a_fit(served, store):
    async with browsing(served.url) as page:
        await expect(page.locator(".model .count")).to_have_text("2 of 8")
        await expect(page.locator(".node .cell.used")).to_have_count(6)
        store.put(node("o", unschedulable=True))
        await expect(page.locator(".node .cell.unavailable")).to_have_count(8)

        await page.locator(".node").first.focus()
        for key in ("ArrowRight", "ArrowLeft", "Enter"):
            await page.keyboard.press(key)
        await expect(page.locator("dialog")).to_contain_text("default/p")
        await page.keyboard.press("Escape")

        await page.get_by_text("Find room").click()
        await expect(page.locator("#fit-result")).to_contain_text(
            "1 node cordoned, 1 node short of GPUs"
        )
        store.put(pod("p", "n"), delete=True)
        await expect(page.locator("#fit-result h3")).to_have_text("Fits in a")
        await expect(page.locator(".node.placed")).to_have_count(1)
        await page.get_by_label("Memory per replica").fill("8GB")
        await page.keyboard.press("Enter")
        await expect(page.locator("#fit-result")).to_contain_text("'8GB' is not a quantity")


@pytest.mark.freshness
async def test_a_stale_context_and_a_silent_connection_are_said_plainly(served, store):
    async with (
        Relay(int(served.url.rpartition(":")[2])) as relay,
        browsing(f"http://127.0.0.1:{relay.port}") as page,
    ):
        await expect(page.locator("#connection")).to_have_text("Live")
        store.set_down(True)
        await expect(page.locator("#alerts")).to_contain_text("a is stale")
        await expect(page.locator(".model .count")).to_have_text("? not known")
        await expect(page.locator(".node")).to_have_attribute(
            "title", "n: not known, its context is stale"
        )
        relay.drop_flows()
        await expect(page.locator("#lost")).to_be_visible()
        await expect(page.locator("#lost")).to_contain_text("Not current")
        await page.locator(".node").click()
        await expect(page.locator("dialog")).to_contain_text("the daemon does not answer")
        store.set_down(False)
        await relay.hang_up()
        await expect(page.locator(".model .count")).to_have_text("2 of 8")
        await expect(page.locator("#lost")).to_be_hidden()


async def test_it_asks_for_a_token_and_names_stay_text(tmp_path, store):
    markup = "<img src=x onerror=document.title=1>"
    (tmp_path / "tokens").write_text("right")
    config = {"auth": {"token_file": "tokens"}, "defaults": {"model_aliases": {"H100": markup}}}
    async with (
        simulated({"a": store}) as contexts,
        serving(tmp_path, {markup: contexts["a"]}, **config) as served,
        browsing(served.url) as page,
    ):
        await page.get_by_label("Token").fill("wrong")
        await page.keyboard.press("Enter")
        await expect(page.locator("#sign-in-note.alert")).to_contain_text("refused")
        await page.get_by_label("Token").fill("right")
        await page.keyboard.press("Enter")
        await expect(page.locator(".model .name")).to_have_text(markup)
        await expect(page.locator(".context h3")).to_have_text(markup)
        await page.locator(".node").click()
        await expect(page.locator("dialog")).to_contain_text(f"6 × {markup}")
        await expect(page.locator("img")).to_have_count(1)  # The logo.
        await page.keyboard.press("Escape")
        await page.get_by_text("Sign out").click()
        await expect(page.locator("#connection")).to_have_text("Locked")


async def test_5000_nodes_on_a_phone(tmp_path):
    store = store_of(*(node(f"n{index:04}") for index in range(5000)))
    phone = {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark"}
    async with (
        serving_stores(tmp_path, {"a": store}) as served,
        browsing(served.url, **phone) as page,
    ):
        await expect(page.locator(".node")).to_have_count(5000)
        assert await page.locator("html").evaluate("root => root.scrollWidth") == 360
        await page.get_by_label("Filter by node").fill("n4999")
        await expect(page.locator(".node")).to_have_count(1)


async def test_an_answer_states_its_question_and_follows_the_form(tmp_path):
    store = store_of(node("n"), node("l", 1, "NVIDIA-L4"), pod("low", "n", 6, priority=-5))
    async with serving_stores(tmp_path, {"a": store}) as served, browsing(served.url) as page:
        verdict, question = page.locator("#fit-result h3"), page.locator(".question")
        await page.get_by_label("May preempt").check()
        await page.get_by_text("Find room").click()
        await expect(verdict).to_have_text("Fits in a, by evicting 1 pod")
        await expect(page.locator("#fit-result")).to_contain_text("Evicts default/low")
        await expect(question).to_have_text("1 replica of 8 × any GPU, may preempt")

        for change, undo, asked in (
            (
                lambda: page.get_by_label("Replicas").fill("2"),
                lambda: page.get_by_label("Replicas").fill("1"),
                "2 replicas",
            ),
            (
                page.get_by_label("May preempt").uncheck,
                page.get_by_label("May preempt").check,
                "any GPU",
            ),
            (page.locator(".model", has_text="L4").click, page.go_back, "8 × L4"),
        ):
            await change()
            assert "Fits" not in await page.locator("#fit-result").inner_text()
            await expect(verdict).to_contain_text("not fit now")
            await expect(question).to_contain_text(asked)
            await undo()
            await expect(verdict).to_contain_text("Fits in a")

        await page.get_by_label("Memory per replica").fill("4000")
        await expect(question).to_contain_text("4,000 bytes of memory")
        await expect(page.locator("#fit-result .alert")).to_contain_text("add a unit")


async def test_many_tabs_work_and_a_hidden_one_has_no_stream(served, store):
    streams = served.daemon.site.events.readers
    async with browsing(served.url) as page:
        tabs = [page, *[await page.context.new_page() for _ in range(6)]]
        for tab in tabs[1:]:
            await tab.goto(served.url)
            await expect(tab.locator(".model .count")).to_have_text("2 of 8")
        store.put(pod("p", "n"), delete=True)
        for tab in tabs:
            await expect(tab.locator(".node .cell.free")).to_have_count(8)
        await eventually(lambda: streams.count, 1)
        await tabs[-1].evaluate("""() => {
          Object.defineProperty(document, "hidden", { value: true });
          document.dispatchEvent(new Event("visibilitychange"));
        }""")
        await eventually(lambda: streams.count, 0)
        await expect(tabs[-1].locator("#connection")).to_have_text("Paused")


async def test_the_chosen_model_outlasts_a_restart_of_the_daemon(tmp_path):
    listen, store = f"127.0.0.1:{reserve_port()}", store_of(node("l", 8, "NVIDIA-L4"))
    async with browsing("about:blank") as page:
        async with serving_stores(tmp_path, {"a": store_of(node("n"))}, listen=listen) as served:
            await page.goto(served.url)
            await page.locator("select").select_option("H100")
        async with serving_stores(tmp_path, {"a": store}, listen=listen):
            await expect(page.locator(".model .name")).to_have_text("L4")
            await page.get_by_text("Find room").click()
            await expect(page.locator(".question")).to_contain_text("8 × H100")
            await expect(page.locator("#fit-result h3")).to_have_text("Does not fit now")


async def test_the_map_follows_a_move_that_leaves_the_sums_as_they_were(served, store):
    for raw in (node("idle"), node("x"), node("y"), pod("first", "x", 3)):
        store.put(raw)
    async with browsing(served.url) as page:
        await expect(page.get_by_title("x: 5 of 8 free")).to_be_visible()
        await eventually(lambda: served.daemon.site.events.readers.count, 1)
        store.put(pod("first", "x", 3), delete=True)
        store.put(pod("second", "y", 3))
        await expect(page.get_by_title("y: 5 of 8 free")).to_be_visible()
        await expect(page.get_by_title("x: 8 of 8 free")).to_be_visible()


async def test_marked_nodes_can_be_reached_and_a_filter_can_be_cleared(tmp_path):
    small = node("small", 1, "NVIDIA-L4")
    store = store_of(small, *(node(f"n{index:03}", 4) for index in range(499)), node("z"))
    async with serving_stores(tmp_path, {"a": store}) as served, browsing(served.url) as page:
        await page.locator(".model", has_text="L4").click()
        await page.locator("select").select_option("H100")
        await page.get_by_text("Find room").click()
        await page.get_by_text("Show its node on the map").click()
        await expect(page.locator(".node.placed")).to_be_in_viewport()

        await page.locator(".model", has_text="L4").click()
        store.put(small, delete=True)
        await expect(page.locator("#contexts")).to_have_text("No node matches.")
        await page.get_by_label("Clear: Only L4").click()
        await expect(page.locator(".node")).to_have_count(500)
