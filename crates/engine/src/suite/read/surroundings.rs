//! `env`, `headers`, `files`, `roots` and `upstream`, of a file or a test.

use std::{
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use seatrial_shape::template::{Template, Text, is_name};
use seatrial_wire::headers::is_token;

use super::{
    keys,
    reader::{Reader, count, duration, entry, flag, map, must_be, word, words},
};
use crate::{
    config::{Changes, Setting},
    files::{Entry, Kind, Node},
    suite::{
        model::Surroundings,
        upstream::{Body, Route, Upstream},
    },
};

impl Reader<'_> {
    pub fn surroundings(&mut self, node: &Node) -> Surroundings {
        let mut own = Surroundings {
            env: self.changes_of(node, "env"),
            headers: self.changes_of(node, "headers"),
            ..Default::default()
        };
        if let Some(files) = self.field(node, "files", map) {
            let names = ["tmp", "env", "upstream"];
            own.files = self.before_the_start(&names, |reader| {
                files.iter().filter_map(|file| reader.file(file)).collect()
            });
        }
        if let Some(roots) = self.field(node, "roots", words) {
            let line = entry(node, "roots").map_or(node.line, |roots| roots.line);
            let read = |reader: &mut Self| {
                roots.iter().map(|root| Text::read(root, line, &mut reader.notes)).collect()
            };
            own.roots = Some(self.before_the_start(&["tmp", "env"], read));
        }
        if let Some(apis) = self.field(node, "upstream", map) {
            let read = |reader: &mut Self| apis.iter().map(|api| reader.upstream(api)).collect();
            // A URL in a fake's own response does not bring the server there in the first place.
            let handed_over = self.usage.upstreams.clone();
            own.upstreams = self.before_the_start(&["env", "upstream"], read);
            self.usage.upstreams = handed_over;
        }
        own
    }

    fn changes_of(&mut self, node: &Node, key: &str) -> Changes {
        let changes = self.field(node, key, map).unwrap_or_default().iter().filter_map(|change| {
            let value = match &change.value.kind {
                Kind::Null => Ok(None),
                Kind::Scalar(text, _) => {
                    Ok(Some(Setting { text: text.clone(), place: Some(self.source.place(change.line)) }))
                }
                _ => Err(must_be("text, or null to remove it", &change.value)),
            };
            Some((change.key.clone(), self.keep(change, value)?))
        });
        changes.collect()
    }

    fn file(&mut self, file: &Entry) -> Option<(PathBuf, Option<Template>)> {
        let path = Path::new(&file.key);
        let stays_inside =
            path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let content = match (&file.value.kind, file.key.ends_with('/')) {
            _ if !stays_inside
                || path.file_name().is_none()
                || file.key.contains(['\0', '\\'])
                || file.key.contains("{{") =>
            {
                Err(" must be a plain path inside {{tmp}}, such as data/users.json".to_owned())
            }
            (Kind::Null, true) => Ok(None),
            (_, true) => Err(" is a folder, so it takes no content".into()),
            (Kind::Null, false) => Ok(Some(Template::Fixed("".into()))),
            _ => Ok(Some(self.template(&file.value))),
        };
        Some((path.to_owned(), self.keep(file, content)?))
    }

    fn upstream(&mut self, api: &Entry) -> Upstream {
        if !cfg!(feature = "upstream") {
            self.mistake(api.line, "this takes the feature `upstream` of seatrial-kit; add it in Cargo.toml");
        } else if !is_name(&api.key) {
            self.mistake(
                api.line,
                format!("`{}` cannot be the name of an upstream; use letters, digits, _ and -", api.key),
            );
        }
        let nodes = if api.value.kind == Kind::Null { &[] } else { api.value.one_or_more() };
        let routes = nodes.iter().filter_map(|node| self.route(node)).map(Arc::new).collect();
        Upstream { name: api.key.clone(), line: api.line, routes }
    }

    fn route(&mut self, node: &Node) -> Option<Route> {
        let has_only_known_keys = self.check_keys(node, &[&keys::METHODS, &keys::ROUTE]);
        let methods: Vec<_> =
            node.entries().iter().filter(|entry| keys::METHODS.contains(&entry.key.as_str())).collect();
        let [method] = methods[..] else {
            let message = "a route has one method with its path, as in {get: /users/1, status: 404}";
            return has_only_known_keys.then(|| self.mistake(node.line, message)).and(None);
        };
        if word(&method.value).is_ok_and(|path| !path.starts_with(['/', '*'])) {
            self.keep::<()>(method, Err(must_be("a path that begins with /", &method.value)));
        }
        let body = match (node.get("json"), node.get("body")) {
            (Some(_), Some(_)) => {
                self.mistake(node.line, "a route has `json` or `body`, not both");
                return None;
            }
            (Some(json), _) => Body::Json(self.template(json)),
            (_, Some(body)) if matches!(body.kind, Kind::Map(_) | Kind::List(_)) => {
                Body::Json(self.template(body))
            }
            (_, Some(body)) if body.kind != Kind::Null => Body::Text(self.template(body)),
            _ => Body::Empty,
        };
        let headers = self.field(node, "headers", map).unwrap_or_default().iter().map(|header| {
            if !is_token(&header.key) {
                self.mistake(header.line, format!("`{}` cannot be the name of a header", header.key));
            }
            (header.key.clone(), self.text(header))
        });
        let status = |node: &Node| {
            let status =
                node.text().and_then(|text| text.parse().ok()).filter(|status| (200..600).contains(status));
            status.ok_or_else(|| must_be("from 200 to 599", node))
        };
        Some(Route {
            headers: headers.collect(),
            method: Some(method.key.to_uppercase()).filter(|method| method != "ANY"),
            target: self.text(method),
            when: node.get("when").map(|when| {
                self.check_keys(when, &[&["query", "headers", "json", "body"]]);
                self.request_matcher(when)
            }),
            status: self.field(node, "status", status).unwrap_or(200),
            body,
            delay: self.field(node, "delay", duration),
            times: self.field(node, "times", count),
            disconnects: self.field(node, "disconnect", flag).unwrap_or_default(),
        })
    }
}
