"""The page's views and links, in a real Chromium."""

import yaml
from playwright.async_api import expect

from gpu_inventory.core.resources.kueue import CLUSTER_QUEUES
from tests.support.browser import PHONE, browsing
from tests.support.daemons import serving, serving_stores, simulated, store_of
from tests.support.objects import GPU, H100, PRODUCT, job, kueue, node, pod, quota, taint


def owned(raw, job_name, started="2020-01-01T00:00:00Z"):
    raw["metadata"]["ownerReferences"] = [{"kind": "Job", "name": job_name, "controller": True}]
    raw["status"]["startTime"] = started
    return raw


def cells(page, column):
    return page.locator(f"#list tbody td:nth-child({column})")


async def test_holders_are_ranked_and_each_view_survives_a_reload_and_back(tmp_path):
    store = store_of(
        node("m"),
        node("n"),
        owned(pod("a-0", "m", 2, namespace="speech", labels={"team": "red"}), "tune"),
        owned(pod("b-0", "n", 5, namespace="vision"), "sweep"),
    )
    async with (
        serving_stores(tmp_path, {"a": store}, defaults={"pod_labels": ["team"]}) as served,
        browsing(served.url) as page,
    ):
        await page.get_by_role("link", name="Holders").click()
        await expect(cells(page, 1)).to_have_text(["vision", "speech"])
        await expect(cells(page, 5).first).to_contain_text(" d")
        await page.get_by_role("link", name="Job", exact=True).click()
        await page.reload()
        await expect(cells(page, 1)).to_have_text(["vision/Job/sweep", "speech/Job/tune"])
        await page.get_by_role("link", name="Label team").click()
        await expect(cells(page, 1)).to_have_text(["no such label", "red"])

        await page.get_by_role("link", name="red").click()
        await expect(page.locator(".node")).to_have_attribute("title", "m: 6 of 8 free")
        await page.locator(".node").click()
        await page.reload()
        await expect(page.locator("dialog")).to_contain_text("Job tune")
        await page.go_back()
        await expect(page.locator("dialog")).to_be_hidden()
        for text, name in (("vision", "n: 3"), ("a-0", "m: 6"), ("sweep", "n: 3")):
            await page.get_by_label("Filter by node").fill(text)
            await expect(page.locator(".node")).to_have_attribute("title", f"{name} of 8 free")
        await page.go_back()
        await expect(cells(page, 1)).to_have_text(["no such label", "red"])


async def test_pending_pods_queues_headroom_holds_and_a_dead_driver(tmp_path):
    why = {"type": "PodScheduled", "status": "False", "message": "0/1 nodes are available"}
    store = store_of(
        node("n"),
        node("dead", 0),
        pod("big", None, 16, status={"conditions": [why]}),
        pod("gated", None, 2, schedulingGates=[{"name": "example.com/wait"}]),
        quota("gpus", {f"requests.{GPU}": 4}, {f"requests.{GPU}": 1}),
        *kueue(32, reserved=16, waiting=14),
    )
    store.served[CLUSTER_QUEUES.group] = CLUSTER_QUEUES.versions[0]
    pool = {"name": "p", "labels": {PRODUCT: H100}, "max_nodes": 5, "allocatable": {GPU: 8}}
    async with (
        serving_stores(tmp_path, {"a": store}, defaults={"node_pools": [pool]}) as served,
        browsing(served.url) as page,
    ):
        await served.http.post("/v1/holds", json={"count": 3})
        await expect(page.locator(".node .cell.held")).to_have_count(3)
        await page.get_by_text("dead offers no H100").click()
        await expect(page.locator("dialog")).to_contain_text("Check its driver")
        await page.keyboard.press("Escape")
        await page.get_by_text("2 pods pending, for 18 GPUs").click()
        await expect(cells(page, 5)).to_have_text([why["message"], "Gated by example.com/wait"])
        await page.get_by_role("link", name="Queues").click()
        await expect(cells(page, 4)).to_have_text(["1 of 4", "16 of 32", "0 of 1"])
        await expect(cells(page, 6)).to_have_text(["", "14"])
        await expect(cells(page, 3).nth(2)).to_have_text("24")


async def test_a_pasted_manifest_is_fitted_and_stays_out_of_the_link(served):
    text = yaml.safe_dump_all([job("first", 1), job("secret-name", 1)])
    async with browsing(served.url) as page:
        await page.get_by_label("From a file").check()
        await page.get_by_label("Manifest").fill(text)
        await page.get_by_text("Find room").click()
        await page.get_by_role("link", name="Holders").click()
        await page.reload()
        await expect(page.locator("#fit-result h3")).to_have_text("Fits in a")
        await expect(page.locator(".question")).to_contain_text(f"secret-name: 1 pod of 1 × {GPU}")
        assert "secret" not in page.url
        await page.get_by_label("Manifest").fill("kind: Job\n\tspec: {}")
        await expect(page.locator("#fit-result")).to_contain_text("line 2: not valid YAML")


async def test_a_nodes_dialog_says_what_is_unhealthy_in_whole_words_on_a_phone(tmp_path):
    sick = node("n", taints=[taint("team")])
    sick["status"]["allocatable"][GPU] = "5"
    store = store_of(sick, owned(pod("a-pod-with-a-rather-long-name-0", "n", 2), "a-long-job-name"))
    async with (
        serving_stores(tmp_path, {"a": store}) as served,
        browsing(f"{served.url}/#context=a&node=n&asked=1&count=1", **PHONE) as page,
    ):
        dialog = page.locator("dialog")
        for text in (
            "3 unhealthy",
            "its device plugin offers 5",
            "taint team:NoSchedule",
            "2 × H100",
        ):
            await expect(dialog).to_contain_text(text)
        await expect(page.locator("#fit-result")).to_contain_text("1 node tainted team")
        broken_words = """dialog => {
          const walker = document.createTreeWalker(dialog, NodeFilter.SHOW_TEXT), broken = [];
          while (walker.nextNode()) for (const word of walker.currentNode.data.matchAll(/\\w+/g)) {
            const range = new Range();
            range.setStart(walker.currentNode, word.index);
            range.setEnd(walker.currentNode, word.index + word[0].length);
            if (range.getClientRects().length > 1) broken.push(word[0]);
          }
          return broken;
        }"""
        assert await dialog.evaluate(broken_words) == []
        assert await page.locator("#node-body").evaluate("e => e.scrollWidth <= e.clientWidth")


async def test_long_context_names_are_short_and_all_can_be_listed(tmp_path):
    names = [f"arn:aws:eks:us-east-1:123456789012:cluster/prod-{n}" for n in range(6)]
    stores = {f"c{n}": store_of(node(f"n{n}")) for n in range(6)}
    async with (
        simulated(stores) as contexts,
        serving(tmp_path, dict(zip(names, contexts.values(), strict=True))) as served,
        browsing(f"{served.url}/#asked=1") as page,
    ):
        await expect(page.locator("#fit-result h3")).to_have_text("Fits in prod-0")
        await expect(page.locator("#fit-result h3 .context-name")).to_have_attribute(
            "title", names[0]
        )
        await page.get_by_text("Show 2 more").click()
        await expect(page.locator(".model .context-name")).to_have_text(
            [f"prod-{n}" for n in range(6)]
        )
