"""The page, in a real Chromium."""

from contextlib import asynccontextmanager

from playwright.async_api import async_playwright, expect

from tests.support.daemons import serving, serving_stores, simulated, store_of
from tests.support.objects import node, pod
from tests.support.programs import program
from tests.support.relay import Relay

expect.set_options(timeout=40_000)


@asynccontextmanager
async def browsing(url, **options):
    async with async_playwright() as playwright:
        quiet = [
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--disable-quic",
        ]
        browser = await playwright.chromium.launch(executable_path=program("chromium"), args=quiet)
        page, errors = await browser.new_page(**options), []
        page.on("pageerror", errors.append)
        page.on(
            "console",
            lambda message: "Content Security" in message.text and errors.append(message.text),
        )
        await page.goto(url)
        yield page
        await browser.close()
        assert errors == []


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


async def test_a_stale_context_and_a_silent_connection_are_said_plainly(served, store):
    async with (
        Relay(int(served.url.rpartition(":")[2])) as relay,
        browsing(f"http://127.0.0.1:{relay.port}") as page,
    ):
        await expect(page.locator("#connection")).to_have_text("Live")
        store.set_down(True)
        await expect(page.locator("#alerts")).to_contain_text("a is stale")
        await expect(page.locator(".model .count")).to_have_text("? not known")
        relay.drop_flows()
        await expect(page.locator("#lost")).to_be_visible()
        await expect(page.locator("#lost")).to_contain_text("Not current")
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
        await expect(page.locator("#sign-in-note")).to_contain_text("refused")
        await page.get_by_label("Token").fill("right")
        await page.keyboard.press("Enter")
        await expect(page.locator(".model .name")).to_have_text(markup)
        await expect(page.locator(".context h3")).to_have_text(markup)
        await page.locator(".node").click()
        await expect(page.locator("dialog")).to_contain_text(f"6 × {markup}")
        await expect(page.locator("img")).to_have_count(1)  # The logo.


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
