"""A server on the Python SDK that verifies JWTs by its issuer's keys. Usage: protected.py ISSUER PORT"""

import sys

import anyio
import jwt
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import MCPServer

import shared

issuer, port = sys.argv[1:]
resource = f"http://127.0.0.1:{port}/mcp"
keys = jwt.PyJWKClient(f"{issuer}/jwks")


class Verifier:
    async def verify_token(self, token):
        try:
            key = keys.get_signing_key_from_jwt(token)
            claims = jwt.decode(token, key, algorithms=["RS256"], audience=resource, issuer=issuer)
        except jwt.PyJWTError:
            return None
        return AccessToken(
            token=token,
            client_id=claims["client_id"],
            subject=claims["sub"],
            scopes=claims["scope"].split(),
            expires_at=claims["exp"],
            resource=claims["aud"],
        )


auth = AuthSettings(issuer_url=issuer, resource_server_url=resource, required_scopes=["read"])
server = MCPServer("protected", version="1.0.0", log_level="WARNING", token_verifier=Verifier(), auth=auth)


@server.tool(structured_output=False)
def whoami():
    """Says whose token the call came with."""
    return get_access_token().subject


anyio.run(shared.listen, server.streamable_http_app(), int(port))
