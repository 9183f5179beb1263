"""Visits one page of each route in a browser, and finds the tables that scroll sideways."""

from urllib.parse import urlsplit

from django.urls import resolve

LINKS = """() => [...document.querySelectorAll("a[href^='/']:not([download])")].map((link) => link.href)"""
TOO_WIDE = """() => {
    for (const each of document.querySelectorAll("main details")) each.open = true;
    return [document.documentElement, ...document.querySelectorAll(".scroll")]
        .filter((box) => box.scrollWidth > box.clientWidth)
        .map((box) => `${box.id || box.closest("[id]")?.id}: ${box.scrollWidth - box.clientWidth} px too wide`);
}"""
# A page has loaded when htmx has filled its parts and the editor, if it has one, shows its document.
LOADED = """() => ![...document.querySelectorAll("[hx-trigger=load]")].some((each) => !each.childElementCount)
    && !document.querySelector("#editor #document-id:empty")"""


def find_wide_tables(page):
    """Follow the links from the open page. Return what is too wide at 1280 px, for each route that was visited."""
    page.set_viewport_size({"width": 1280, "height": 900})
    found, waiting = {}, [page.url]
    while waiting:
        url = waiting.pop(0)
        route = resolve(urlsplit(url).path).view_name
        if route in found or "download" in route or route.startswith("api") or route == "response-body":
            continue
        page.goto(url)
        page.wait_for_function(LOADED)
        found[route] = page.evaluate(TOO_WIDE)
        waiting += page.evaluate(LINKS)
    return found
