//! Authorization: how a protected server treats tokens, and what it and its authorization servers publish.

rules! {
    USES_OAUTH = "auth/uses-oauth", Note, V2025_03_26..=V2026_07_28, "basic/authorization#protocol-requirements" {
        "A protected server follows the OAuth profile."
        why: "A host can log in by itself only through OAuth. With another scheme, each user has to paste a key \
              into a config."
        fix: "Publish resource metadata that names an authorization server, or keep the scheme and document it."
    }
    NO_TOKEN_401 = "auth/no-token-401", Error, V2025_03_26..=V2026_07_28, "basic/authorization#error-handling" {
        "A protected operation without a token gets HTTP 401, even in a valid session."
        why: "A client begins a login only on a 401. And a session id is no secret: it must not stand in for a \
              token."
        fix: "Check the token on every request, before anything else, and answer 401 with a WWW-Authenticate \
              header."
    }
    BAD_TOKEN_401 = "auth/bad-token-401", Error, V2025_03_26..=V2026_07_28, "basic/authorization#token-handling" {
        "A made-up, forged or expired token gets HTTP 401."
        why: "If it is served, anyone can get in. With another status, a client never renews its token."
        fix: "Verify the token's signature and expiry, or ask its issuer, and answer 401 if that fails."
    }
    QUERY_TOKEN_IGNORED = "auth/query-token-ignored", Error, V2025_06_18..=V2026_07_28, "basic/authorization#token-requirements" {
        "A token in the URL's query does not authenticate."
        why: "URLs end up in logs and in histories."
        fix: "Read the token from the Authorization header alone."
    }
    AUDIENCE_CHECKED = "auth/audience-checked", Error, V2025_06_18..=V2026_07_28, "basic/authorization#token-handling" {
        "A token that was issued for another resource is refused."
        why: "Any other service of the same authorization server could use the tokens that it is sent to act as \
              their users here."
        fix: "Compare the token's `aud` with this server's `resource`, and answer 401 if it is not among them."
    }
    INSUFFICIENT_SCOPE_403 = "auth/insufficient-scope-403", Error, V2025_03_26..=V2026_07_28, "basic/authorization#error-handling" {
        "A valid token that lacks a scope gets HTTP 403. From 2025-11-25 this is a warning."
        why: "On a 401 a client renews its token, gets the same scopes again, and gives up."
        fix: "Answer 403, and name the scope in WWW-Authenticate."
    }
    INSUFFICIENT_SCOPE_CHALLENGE = "auth/insufficient-scope-challenge", Warning, V2025_11_25..=V2026_07_28, "basic/authorization#runtime-insufficient-scope-errors" {
        "That 403 has a Bearer challenge with `error=insufficient_scope`, `scope` and `resource_metadata`."
        why: "From these a client knows that it can ask for more, and what to ask for."
        fix: "Add all three to the WWW-Authenticate header."
    }
    CHALLENGE_POINTS_TO_METADATA = "auth/challenge-points-to-metadata", Error, V2025_06_18..=V2025_06_18, "basic/authorization#authorization-server-location" {
        "A 401 has a WWW-Authenticate header with the URL of the resource metadata."
        why: "A client of this revision has no other way to find the authorization server."
        fix: "Send a Bearer challenge with `resource_metadata`, and serve the document there."
    }
    METADATA_DISCOVERABLE = "auth/metadata-discoverable", Error, V2025_11_25..=V2026_07_28, "basic/authorization/authorization-server-discovery#protected-resource-metadata-discovery-requirements" {
        "Resource metadata is at the URL that the 401 names, or at a well-known one."
        why: "Without it a client cannot find out where to log in."
        fix: "Serve it at /.well-known/oauth-protected-resource, to callers without a token too."
    }
    METADATA_SHAPE = "auth/metadata-shape", Error, V2025_06_18..=V2026_07_28, "basic/authorization/authorization-server-discovery#authorization-server-location" {
        "Resource metadata is a JSON object with a `resource` URL and at least one of \
         `authorization_servers`."
        why: "A client cannot begin a login without both."
        fix: "Give `resource` as a URL with no fragment, and `authorization_servers` as a list of issuer URLs."
    }
    METADATA_RESOURCE_MATCHES = "auth/metadata-resource-matches", Error, V2025_06_18..=V2026_07_28, "basic/authorization#canonical-server-uri" {
        "The metadata's `resource` is this server: its URL, or a shorter path on the same origin."
        why: "Clients refuse to log in otherwise, since the token would be for somebody else."
        fix: "Set `resource` to the URL that clients use. Behind a proxy, that is the public one."
    }
    CHALLENGE_NAMES_SCOPE = "auth/challenge-names-scope", Note, V2025_11_25..=V2026_07_28, "basic/authorization#scope-selection-strategy" {
        "The challenge of a 401 has a `scope`."
        why: "Otherwise a client asks its user for every scope that the metadata lists."
        fix: "Name the scopes that the request needs."
    }
    NO_OFFLINE_ACCESS = "auth/no-offline-access", Warning, V2026_07_28..=V2026_07_28, "basic/authorization#refresh-tokens" {
        "`offline_access` is neither in the challenge nor in the resource's `scopes_supported`."
        why: "Whether to hold a refresh token is between the client and the authorization server."
        fix: "Leave it out of both."
    }
    ISSUER_METADATA_EARLY = "auth/issuer-metadata-early", Warning, V2025_03_26..=V2025_03_26, "basic/authorization#server-metadata-discovery" {
        "Authorization server metadata is served from the root of the server's origin."
        why: "A client of this revision looks nowhere else, and then guesses /authorize and /token."
        fix: "Serve it at /.well-known/oauth-authorization-server."
    }
    ISSUER_METADATA = "auth/issuer-metadata", Error, V2025_06_18..=V2026_07_28, "basic/authorization/authorization-server-discovery#authorization-server-metadata-discovery" {
        "Each listed authorization server publishes metadata with its endpoints, and with the very `issuer` \
         that was listed."
        why: "A client finds the endpoints there, and must refuse a document of another issuer."
        fix: "List the authorization server exactly as its metadata's `issuer` is written, to the last slash."
    }
    ISSUER_HTTPS = "auth/issuer-https", Error, V2025_03_26..=V2026_07_28, "basic/authorization/security-considerations#communication-security" {
        "An authorization server's endpoints use https. On loopback this is a note."
        why: "Passwords, codes and tokens would cross the network in the clear."
        fix: "Serve them over TLS, and list their https URLs."
    }
    PKCE_ADVERTISED = "auth/pkce-advertised", Error, V2025_11_25..=V2026_07_28, "basic/authorization/security-considerations#authorization-code-protection" {
        "An authorization server with the code flow has S256 among its `code_challenge_methods_supported`."
        why: "Without it a client must refuse to log in."
        fix: "Turn on PKCE, and list S256 in the metadata."
    }
    DYNAMIC_REGISTRATION = "auth/dynamic-registration", Note, V2025_03_26..=V2025_06_18, "basic/authorization#dynamic-client-registration" {
        "The authorization server offers dynamic client registration."
        why: "Otherwise each host needs a client id that was set up by hand."
        fix: "Offer a `registration_endpoint`, or document how to get a client id."
    }
    CLIENT_ID_DOCUMENTS = "auth/client-id-documents", Note, V2025_11_25..=V2026_07_28, "basic/authorization/client-registration#client-id-metadata-documents" {
        "The authorization server takes client ID metadata documents."
        why: "With them a host needs no registration."
        fix: "Support them, and set `client_id_metadata_document_supported`."
    }
    ISS_RETURNED = "auth/iss-returned", Note, V2026_07_28..=V2026_07_28, "basic/authorization#authorization-response-validation" {
        "Authorization responses have an `iss` parameter."
        why: "By it a client notices a response from another authorization server than the one that it asked."
        fix: "Add `iss` to every redirect, errors included, and say so in the metadata."
    }
    ISS_ADVERTISED = "auth/iss-advertised", Error, V2026_07_28..=V2026_07_28, "basic/authorization#authorization-response-validation" {
        "An authorization server that returns `iss` says so in its metadata."
        why: "Otherwise a client cannot refuse a response from which `iss` was removed."
        fix: "Set `authorization_response_iss_parameter_supported` to true."
    }
    PUBLIC_IS_NOT_PERSONAL = "caching/public-is-not-personal", Warning, V2026_07_28..=V2026_07_28, "server/utilities/caching#security-considerations" {
        "A result whose cacheScope is `public` is the same for two users."
        why: "A shared cache may give one user's result to another."
        fix: "Mark a result that depends on the user as `private`."
    }
    TASKS_OWNER_ONLY = "tasks/owner-only", Error, V2025_11_25..=V2025_11_25, "basic/utilities/tasks#task-isolation-and-access-control" {
        "One user's task can be neither read, listed nor cancelled with another user's token."
        why: "Whoever learns a task's id gets its result."
        fix: "Keep the owner with each task, and answer anyone else as if it did not exist."
    }
}
