//! The XML of mcp-builder's evaluations, read into the tree that the same tasks have in YAML.

use std::collections::HashMap;

use quick_xml::{
    Reader,
    escape::resolve_xml_entity,
    events::{BytesRef, BytesStart, Event},
};
use seatrial_shape::template::Text;
use seatrial_wire::text::clip;

use crate::files::{Entry, Kind, Mistake, Node, Quoting, Source};

const PARTS: [&str; 2] = ["question", "answer"];
/// Of all the text that the file's own entities stand for.
const MAX_EXPANSION: usize = 1 << 20;
const MAX_ENTITY_DEPTH: usize = 8;

/// Converts a file that declares itself Latin-1 and is not UTF-8.
pub(super) fn as_unicode(bytes: Vec<u8>) -> Vec<u8> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(100)]).to_lowercase();
    let declaration = head.strip_prefix("<?xml").and_then(|rest| rest.split("?>").next()).unwrap_or_default();
    match ["iso-8859-1", "latin"].iter().any(|name| declaration.contains(name))
        && str::from_utf8(&bytes).is_err()
    {
        true => bytes.into_iter().map(char::from).collect::<String>().into(),
        false => bytes,
    }
}

#[derive(Default)]
struct Parser {
    /// The elements that are open, with their lines.
    open: Vec<(String, usize)>,
    /// Those among them that are pairs, each with its depth.
    pairs: Vec<(usize, Vec<Entry>)>,
    /// The question or answer that is open: its depth, and its text so far.
    part: Option<(usize, String)>,
    has_root: bool,
    /// `None` for one that is external.
    entities: HashMap<String, Option<String>>,
    expanded: usize,
    tasks: Vec<Node>,
    incomplete: Vec<(usize, String)>,
}

pub(super) fn parse(source: &Source) -> Result<Node, Vec<Mistake>> {
    let (mut reader, mut parser) = (Reader::from_str(&source.text), Parser::default());
    reader.config_mut().expand_empty_elements = true;
    let malformed = |line, why: &str| source.mistake(line, format!("not valid XML: {why}"));
    loop {
        let at = reader.buffer_position() as usize;
        let line =
            source.line_of(source.text.len() - source.text.get(at..).unwrap_or_default().trim_start().len());
        match reader.read_event() {
            Ok(Event::Eof) => break,
            Ok(event) => parser.take(event, line).map_err(|why| malformed(line, &why))?,
            Err(error) => {
                let line = source.line_of(reader.error_position() as usize);
                let hint = if error.to_string().contains("reference") { "; write & as &amp;" } else { "" };
                let why =
                    error.to_string().replace("ill-formed document: ", "").replace("syntax error: ", "");
                return Err(malformed(line, &format!("{}{hint}", clip(&why, 200))).into());
            }
        }
    }
    if let Some((name, line)) = parser.open.last() {
        return Err(malformed(*line, &format!("<{name}> is never closed")).into());
    }
    if parser.tasks.is_empty() && parser.incomplete.is_empty() {
        let why = if source.text.trim().is_empty() { "the file is empty" } else { "there is no <qa_pair>" };
        parser
            .incomplete
            .push((1, format!("{why}; it needs an <evaluation> with a <qa_pair> for each task")));
    }
    if !parser.incomplete.is_empty() {
        return Err(parser.incomplete.into_iter().map(|(line, why)| source.mistake(line, why)).collect());
    }
    let tasks =
        Entry { key: "tasks".into(), line: 1, value: Node { line: 1, kind: Kind::List(parser.tasks) } };
    Ok(Node { line: 1, kind: Kind::Map(vec![tasks]) })
}

impl Parser {
    fn take(&mut self, event: Event<'_>, line: usize) -> Result<(), String> {
        let text = match event {
            Event::Start(element) => return self.begin(&element, line),
            Event::End(_) => {
                self.end();
                return Ok(());
            }
            Event::DocType(doctype) => {
                self.declare(&String::from_utf8_lossy(&doctype));
                return Ok(());
            }
            Event::Text(text) => String::from_utf8_lossy(&text).into_owned(),
            Event::CData(text) => String::from_utf8_lossy(&text).into_owned(),
            Event::GeneralRef(name) => self.resolve(&String::from_utf8_lossy(&name), 0)?,
            _ => return Ok(()),
        };
        match &mut self.part {
            Some((_, so_far)) => so_far.push_str(&text),
            None if self.open.is_empty() && text.trim_start().starts_with("```") => {
                return Err("remove the ``` lines of the Markdown around it".into());
            }
            None if self.open.is_empty() && !text.trim().is_empty() => {
                return Err(format!("`{}` is outside the <evaluation>", clip(text.trim(), 40)));
            }
            None => {}
        }
        Ok(())
    }

    fn begin(&mut self, element: &BytesStart<'_>, line: usize) -> Result<(), String> {
        let name = String::from_utf8_lossy(element.local_name().as_ref()).into_owned();
        if !name.starts_with(|c: char| c.is_alphabetic() || c == '_') {
            return Err("a < that begins no element is written &lt;".into());
        }
        if let Some(Err(error)) = element.attributes().find(Result::is_err) {
            let why = error.to_string();
            return Err(format!(
                "in <{name}>, {}; a < in text is written &lt;",
                why.split_once(": ").map_or(&*why, |(_, rest)| rest)
            ));
        }
        if self.open.is_empty() && std::mem::replace(&mut self.has_root, true) {
            return Err(format!("<{name}> is a second root; put all of them inside one <evaluation>"));
        }
        let is_in_pair = self.pairs.last().is_some_and(|(depth, _)| *depth == self.open.len());
        self.open.push((name.clone(), line));
        match name.as_str() {
            _ if self.part.is_some() => {}
            "qa_pair" => self.pairs.push((self.open.len(), Vec::new())),
            part if PARTS.contains(&part) && is_in_pair => self.part = Some((self.open.len(), String::new())),
            _ if name.eq_ignore_ascii_case("question") && self.pairs.is_empty() => {
                self.incomplete
                    .push((line, "this <question> is in no <qa_pair>, so it would not be asked".into()));
            }
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self) {
        let (depth, Some((name, line))) = (self.open.len(), self.open.pop()) else { return };
        if let Some((_, text)) = self.part.take_if(|(at, _)| *at == depth)
            && let Some((_, entries)) = self.pairs.last_mut()
        {
            let is_second = entries.iter().any(|entry| entry.key == name);
            self.incomplete
                .extend(is_second.then(|| (line, format!("this <qa_pair> has a second <{name}>"))));
            self.incomplete.extend(text.trim().is_empty().then(|| (line, format!("this <{name}> is empty"))));
            let value = Node { line, kind: Kind::Scalar(Text::escape(text.trim()), Quoting::Quoted) };
            entries.push(Entry { key: name, line, value });
        } else if let Some((_, entries)) = self.pairs.pop_if(|(at, _)| *at == depth) {
            let lacking = PARTS.iter().filter(|part| entries.iter().all(|entry| entry.key != **part));
            self.incomplete.extend(lacking.map(|part| (line, format!("this <qa_pair> has no <{part}>"))));
            self.tasks.push(Node { line, kind: Kind::Map(entries) });
        }
    }

    fn declare(&mut self, doctype: &str) {
        for declaration in doctype.split("<!ENTITY").skip(1) {
            let Some((name, rest)) = declaration.trim_start().split_once(char::is_whitespace) else {
                continue;
            };
            let rest = rest.trim_start();
            let value = ['"', '\'']
                .into_iter()
                .find_map(|quote| Some(rest.strip_prefix(quote)?.split_once(quote)?.0));
            self.entities.entry(name.into()).or_insert(value.map(str::to_owned));
        }
    }

    fn resolve(&mut self, name: &str, depth: usize) -> Result<String, String> {
        if let Ok(Some(character)) = BytesRef::new(name).resolve_char_ref() {
            return Ok(character.into());
        }
        let value = match (resolve_xml_entity(name), self.entities.get(name)) {
            (Some(predefined), _) => return Ok(predefined.into()),
            (_, Some(Some(value))) => value.clone(),
            (_, Some(None)) => {
                return Err(format!("&{name}; is an external entity, and those are never read"));
            }
            (_, None) => {
                return Err(format!("&{}; is not an entity of XML; write & as &amp;", clip(name, 30)));
            }
        };
        self.expanded += value.len() + 1;
        if self.expanded > MAX_EXPANSION || depth == MAX_ENTITY_DEPTH {
            return Err(format!("the entities expand to more than 1 MiB, or over {MAX_ENTITY_DEPTH} deep"));
        }
        let mut pieces = value.split('&');
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.try_fold(first, |text, piece| {
            let (inner, rest) = piece.split_once(';').unwrap_or((piece, ""));
            Ok(text + &self.resolve(inner, depth + 1)? + rest)
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(xml: &str) -> Result<Node, Vec<Mistake>> {
        parse(&Source::decode("qa.xml".as_ref(), xml.as_bytes())?)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_answer_reads_back_and_no_part_of_the_file_is_taken_for_the_whole(answer in r#"[a-zé<>&"'{}\\;#\]]{1,12}"#, cut in 0..70_usize) {
            let xml = format!("<e><x><qa_pair><question>q</question><answer> {} </answer></qa_pair></x></e>", quick_xml::escape::escape(&answer));
            prop_assert_eq!(&read(&xml).unwrap().to_value()["tasks"][0]["answer"], &Text::escape(&answer));
            prop_assert!(read(&xml.chars().take(cut).collect::<String>()).is_err());
        }

        #[test]
        fn every_mistake_has_a_line(xml in r#"(<qa_pair>|</qa_pair>|<answer>|</answer>|<question/>|<!DOCTYPE a \[<!ENTITY a "&a;">\]>|&a;|<!\[CDATA\[|[<>&;é\n/?!]){0,9}"#) {
            for mistake in read(&xml).unwrap_err() {
                prop_assert!(mistake.place.unwrap().strip_prefix("qa.xml:").unwrap().parse::<usize>().is_ok());
            }
        }
    }
}
