//! YAML, from the parser's events, so that every scalar keeps its spelling and its line.

use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Parser, ScalarStyle};

use super::{Entry, Kind, Mistake, Node, Quoting, Source};

const MAX_DEPTH: usize = 128;
/// Values and bytes of text that anchors and aliases may copy, all together.
const MAX_COPIED: usize = 4_000_000;

pub(super) fn parse(source: &Source) -> Result<Node, Mistake> {
    let mut builder = Builder { source, open: Vec::new(), anchors: HashMap::new(), copied: 0, root: None };
    let mut values = 0;
    for event in Parser::new_from_str(&source.text) {
        let (event, span) =
            event.map_err(|error| source.syntax_mistake(error.marker().line(), "YAML", &error.info()))?;
        let is_key = builder.open.last().is_some_and(|open| open.is_map && open.items.len() % 2 == 0);
        values += usize::from(!is_key && !matches!(event, Event::SequenceEnd { .. }));
        source.allow_values(values)?;
        builder.accept(event, span.start.line())?;
    }
    Ok(builder.root.unwrap_or(Node { line: 1, kind: Kind::Null }))
}

struct Builder<'a> {
    source: &'a Source,
    open: Vec<Collection>,
    anchors: HashMap<usize, Node>,
    copied: usize,
    root: Option<Node>,
}

struct Collection {
    line: usize,
    anchor: usize,
    is_map: bool,
    /// In a map, keys and values in turn.
    items: Vec<Node>,
}

impl Builder<'_> {
    fn accept(&mut self, event: Event<'_>, line: usize) -> Result<(), Mistake> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_text = tag.is_some_and(|tag| tag.to_string().ends_with("str"));
                let kind = match value.as_ref() {
                    _ if is_text || !matches!(style, ScalarStyle::Plain { .. }) => {
                        Kind::Scalar(value.into_owned(), Quoting::Quoted)
                    }
                    "" | "~" | "null" | "Null" | "NULL" => Kind::Null,
                    _ => Kind::Scalar(value.into_owned(), Quoting::Bare),
                };
                self.add(Node { line, kind }, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let node = self.anchors.get(&anchor_id).cloned();
                let node = node.ok_or_else(|| {
                    self.source.mistake(line, "an alias cannot be used inside its own anchor")
                })?;
                self.charge(&node, line)?;
                self.add(node, 0)
            }
            Event::SequenceStart { anchor_id, .. } => {
                self.begin(Collection { line, anchor: anchor_id, is_map: false, items: Vec::new() })
            }
            Event::MappingStart { anchor_id, .. } => {
                self.begin(Collection { line, anchor: anchor_id, is_map: true, items: Vec::new() })
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Collection { line, anchor, is_map, items }) = self.open.pop() else { return Ok(()) };
                let kind = match unquoted_variable(&items) {
                    _ if !is_map => Kind::List(items),
                    Some(name) => Kind::Scalar(format!("{{{{{name}}}}}"), Quoting::Quoted),
                    None => Kind::Map(self.entries(items)?),
                };
                self.add(Node { line, kind }, anchor)
            }
            _ => Ok(()),
        }
    }

    fn begin(&mut self, collection: Collection) -> Result<(), Mistake> {
        if self.open.len() >= MAX_DEPTH {
            return Err(self
                .source
                .mistake(collection.line, format!("this is nested more than {MAX_DEPTH} deep")));
        }
        self.open.push(collection);
        Ok(())
    }

    fn add(&mut self, node: Node, anchor: usize) -> Result<(), Mistake> {
        if anchor != 0 {
            self.charge(&node, node.line)?;
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last_mut() {
            Some(parent) => parent.items.push(node),
            None if node.kind == Kind::Null => {}
            None if self.root.is_some() => {
                return Err(self
                    .source
                    .mistake(node.line, "a second YAML document begins here; a file holds one"));
            }
            None => self.root = Some(node),
        }
        Ok(())
    }

    fn charge(&mut self, copy: &Node, line: usize) -> Result<(), Mistake> {
        let (weight, depth) = measure(copy);
        self.copied += weight;
        if self.copied > MAX_COPIED || self.open.len() + depth > MAX_DEPTH {
            return Err(self.source.mistake(line, "the aliases in this file expand too far"));
        }
        Ok(())
    }

    fn entries(&self, items: Vec<Node>) -> Result<Vec<Entry>, Mistake> {
        let (mut entries, mut merged, mut keys) = (Vec::new(), Vec::new(), HashSet::new());
        let mut items = items.into_iter();
        while let (Some(Node { line, kind }), Some(value)) = (items.next(), items.next()) {
            match (kind, value) {
                (Kind::Scalar(key, Quoting::Bare), Node { kind: Kind::List(maps), .. }) if key == "<<" => {
                    merged.extend(maps)
                }
                (Kind::Scalar(key, Quoting::Bare), map) if key == "<<" => merged.push(map),
                (Kind::Scalar(key, _), value) if keys.insert(key.clone()) => {
                    entries.push(Entry { key, line, value })
                }
                (Kind::Scalar(key, _), _) => {
                    return Err(self.source.mistake(line, format!("the key `{key}` appears twice")));
                }
                (Kind::Map(_), _) => {
                    return Err(self.source.mistake(line, "put a value that begins with {{ in quotes"));
                }
                _ => return Err(self.source.mistake(line, "a key must be plain text")),
            }
        }
        for map in merged {
            let Kind::Map(inherited) = map.kind else {
                return Err(self.source.mistake(map.line, "`<<` merges only maps"));
            };
            entries.extend(inherited.into_iter().filter(|entry| keys.insert(entry.key.clone())));
        }
        Ok(entries)
    }
}

/// YAML reads an unquoted `{{id}}` as a map whose only key is the map `{id: null}`.
fn unquoted_variable(items: &[Node]) -> Option<&str> {
    let [key, Node { kind: Kind::Null, .. }] = items else { return None };
    match key.entries() {
        [Entry { key: name, value: Node { kind: Kind::Null, .. }, .. }] => Some(name),
        _ => None,
    }
}

/// A node's weight and depth.
fn measure(node: &Node) -> (usize, usize) {
    let combine = |(weight, depth): (usize, usize), (inner, below): (usize, usize)| {
        (weight + inner, depth.max(below + 1))
    };
    match &node.kind {
        Kind::Null => (8, 0),
        Kind::Scalar(text, _) => (8 + text.len(), 0),
        Kind::List(items) => items.iter().map(measure).fold((8, 1), combine),
        Kind::Map(entries) => {
            let keys: usize = entries.iter().map(|entry| entry.key.len()).sum();
            entries.iter().map(|entry| measure(&entry.value)).fold((8 + keys, 1), combine)
        }
    }
}
