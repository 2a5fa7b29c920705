"""Logs in with the SDK's client, and calls `whoami` before and after a renewal. Usage: login.py URL"""

import sys
from urllib.parse import parse_qsl, urlsplit

import anyio
import httpx2
import mcp
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import AuthorizationCodeResult, OAuthClientMetadata

url = sys.argv[1]
response = {}


class Storage:
    def __init__(self):
        self.tokens, self.client = [], None

    async def get_tokens(self):
        return self.tokens[-1] if self.tokens else None

    async def set_tokens(self, tokens):
        self.tokens.append(tokens)

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


async def browse(address):
    assert not response, "a renewal needs no second login"
    async with httpx2.AsyncClient(trust_env=False) as browser:
        response.update(parse_qsl(urlsplit((await browser.get(address)).headers["location"]).query))


async def come_back():
    return AuthorizationCodeResult(**response)


async def main():
    storage = Storage()
    metadata = OAuthClientMetadata(redirect_uris=["http://127.0.0.1:1/callback"])
    auth = OAuthClientProvider(url, metadata, storage, browse, come_back)
    async with (
        httpx2.AsyncClient(auth=auth, trust_env=False) as http,
        mcp.Client(streamable_http_client(url, http_client=http)) as client,
    ):
        for _ in range(2):
            print((await client.call_tool("whoami", {})).content[0].text)
            auth.context.token_expiry_time = 1
    print(len({tokens.refresh_token for tokens in storage.tokens}) > 1)


anyio.run(main)
