-- Times are milliseconds since 1970.
CREATE TABLE servers (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    standing TEXT NOT NULL DEFAULT '{}' -- JSON: what has been alerted
);
CREATE TABLE probes (
    server INTEGER NOT NULL REFERENCES servers,
    at INTEGER NOT NULL,
    state TEXT NOT NULL,
    duration_us INTEGER NOT NULL,
    connect_us INTEGER,
    list_us INTEGER,
    drift_us INTEGER,
    tests_us INTEGER,
    PRIMARY KEY (server, at)
) WITHOUT ROWID;
CREATE TABLE incidents (
    server INTEGER NOT NULL REFERENCES servers,
    began INTEGER NOT NULL,
    ended INTEGER,
    state TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (server, began)
) WITHOUT ROWID;
CREATE TABLE changes (
    server INTEGER NOT NULL REFERENCES servers,
    at INTEGER NOT NULL,
    is_breaking INTEGER NOT NULL,
    changes TEXT NOT NULL, -- a JSON list, which is empty when the server is as locked again
    PRIMARY KEY (server, at)
) WITHOUT ROWID;
CREATE TABLE outbox (
    recipient TEXT NOT NULL, -- 'command', or a digest of a webhook's URL, which is a secret
    id TEXT NOT NULL,
    at INTEGER NOT NULL,
    alert TEXT NOT NULL,
    audience TEXT NOT NULL, -- all the recipients that it was raised for
    UNIQUE (recipient, id)
);
