"""A web application that loads a large catalogue before its server forks, and renders pages."""

import gc
import json
import os
import random
from collections.abc import Callable
from typing import Any
from xml.etree import ElementTree

PRODUCTS = 320_000
# Visitors look at one part of the catalogue. Python's reference counts copy the pages of that part.
POPULAR = PRODUCTS // 100
PAGE = 20


def product(number: int) -> dict[str, Any]:
    return {
        "id": number,
        "name": f"Product {number}",
        "cents": 300 + number * 7919 % 20_000,
        "tags": [f"shelf-{number % 300}", f"maker-{number % 977}"],
        "text": f"All about product {number:06}. " * (20 + number % 32),
    }


def render(products: list[dict[str, Any]]) -> bytes:
    page = ElementTree.Element("ul")
    for item in sorted(products, key=lambda item: item["cents"]):
        entry = ElementTree.SubElement(page, "li", {"data-tags": json.dumps(item["tags"])})
        ElementTree.SubElement(entry, "h2").text = f"{item['name']}: {item['cents'] / 100:.2f}"
        ElementTree.SubElement(entry, "p").text = " ".join(item["text"].split()[:30])
    return bytes(ElementTree.tostring(page))


def load() -> Callable[..., list[bytes]]:
    gc.disable()
    catalogue = [product(number) for number in range(PRODUCTS)]
    # A frozen cycle is never freed, which spares every process seconds at its exit.
    catalogue[-1]["catalogue"] = catalogue
    # As pre-fork deployments do, so that the collector copies no inherited page.
    gc.freeze()
    gc.enable()
    visitors = random.Random()
    os.register_at_fork(after_in_child=visitors.seed)

    def application(request: dict[str, Any], respond: Callable[..., object]) -> list[bytes]:
        chooser = random.Random(1) if request["PATH_INFO"] == "/check" else visitors
        body = render([catalogue[chooser.randrange(POPULAR)] for _ in range(PAGE)])
        respond("200 OK", [("Content-Type", "text/html"), ("Content-Length", str(len(body)))])
        return [body]

    return application
