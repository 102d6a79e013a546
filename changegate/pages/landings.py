"""The landing pages that a feed links to: from one origin, one at a time, as its robots.txt allows."""

import time
from collections.abc import Callable, Iterable
from urllib.robotparser import RobotFileParser

import httpx

from changegate.commerce.compare import Landings
from changegate.errors import BadInput, Refused, Unavailable
from changegate.model.review import Gap
from changegate.pages.fetch import AGENT, PAUSE_SECONDS, RETRIES, Gone, Pages, origin_of
from changegate.review.words import count, some

MOST_PAGES = 2000
MOST_BYTES = 8 * 2**20
MOST_FAILURES_IN_A_ROW = 3
_TRACKING = ("utm_", "gclid", "fbclid", "srsltid", "variant")  # a product's page shows all its variants

Progress = Callable[[str, int, int], None]


def require_origin(written: str) -> httpx.URL:
    try:
        url = httpx.URL(written)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.path not in ("", "/"):
        raise BadInput(f"{written} is no origin", "Give the shop's, such as https://shop.example.com.")
    return url


def fetch_landings(origin: httpx.URL, links: Iterable[str], progress: Progress) -> Landings:
    by_link = {link: _page_at(link, origin) for link in links}
    addresses = list(dict.fromkeys(filter(None, by_link.values())))
    if not addresses:
        example = f" They look like {next(iter(by_link))}." if by_link else ""
        return Landings(gaps=[_gap(str(origin), f"No link of the feeds leads to {origin}.{example}")])
    fetcher = Pages(MOST_BYTES, retries=RETRIES, one_origin=True)
    pages, dead, gaps, failures = [], [], [], 0
    try:
        robots = _robots(fetcher, origin)
    except Unavailable as error:
        return Landings(gaps=[_gap(str(origin), f"No landing page was fetched. {error}")])
    allowed = [address for address in addresses if robots.can_fetch(AGENT, address)]
    if barred := sorted(set(addresses) - set(allowed)):
        reason = f"The shop's robots.txt bars {count(len(barred), 'landing page')}: {some(barred)}."
        gaps.append(_gap("robots.txt", reason))
    for done, address in enumerate(allowed):
        if done == MOST_PAGES or failures == MOST_FAILURES_IN_A_ROW:
            why = "the server kept failing" if done < MOST_PAGES else f"the limit is {MOST_PAGES:,}"
            gaps.append(
                _gap(str(origin), f"{count(len(allowed) - done, 'landing page')} went unread: {why}.")
            )
            break
        progress("Reading landing pages", done, min(len(allowed), MOST_PAGES))
        time.sleep(max(PAUSE_SECONDS, float(robots.crawl_delay(AGENT) or 0)))
        try:
            pages.append((address, fetcher.fetch(address)))
            failures = 0
        except Gone:
            dead.append(address)
        except (Refused, Unavailable) as error:
            failures += isinstance(error, Unavailable)
            gaps.append(_gap(address, f"{error.cause}, so that page was not checked."))
    elsewhere = sum(page is None for page in by_link.values())
    return Landings(pages, dead, gaps, [f"{count(elsewhere, 'link')} to other sites"] if elsewhere else [])


def _page_at(link: str, origin: httpx.URL) -> str | None:
    try:
        url = httpx.URL(link)
    except httpx.InvalidURL:
        return None
    if origin_of(url) != origin_of(origin):
        return None
    kept = [pair for pair in url.params.multi_items() if not pair[0].startswith(_TRACKING)]
    return str(url.copy_with(userinfo=b"", fragment=None, params=tuple(kept)))


def _robots(fetcher: Pages, origin: httpx.URL) -> RobotFileParser:
    robots = RobotFileParser()
    try:
        robots.parse(fetcher.fetch(str(origin.join("/robots.txt"))).decode(errors="replace").splitlines())
    except Refused:
        robots.parse([])
    return robots


def _gap(subject: str, reason: str) -> Gap:
    return Gap(reason=reason, subject=subject)
