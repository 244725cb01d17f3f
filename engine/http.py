"""The HTTP client for outside services."""

from typing import Any
from urllib.request import getproxies_environment

import aiohttp


def http_client(**options: Any) -> aiohttp.ClientSession:
    """Follows HTTPS_PROXY, HTTP_PROXY and NO_PROXY. aiohttp looks at them on each request, so only if one is set."""
    return aiohttp.ClientSession(trust_env=not {"http", "https"}.isdisjoint(getproxies_environment()), **options)
