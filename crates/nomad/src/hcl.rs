//! Reads version 1 of HCL, in which Nomad's agent configuration and quota specifications are written, and its JSON form.
//!
//! The HCL crates read version 2, which refuses everyday agent files: `meta { "rack.id" = 1 }`, or `a { b = 1, c = 2 }`.

use anyhow::{Context, Result, anyhow, bail};
use truehz_core::{json, text};

const MAX_DEPTH: usize = 32;

#[derive(Debug, PartialEq)]
pub enum Value {
    /// A string, number or boolean. Nomad converts freely between them.
    Scalar(String),
    List(Vec<Value>),
    /// Keys may repeat. A block's labels are keys of nested objects.
    Object(Vec<(String, Value)>),
}

impl Value {
    /// Parses a quota specification: HCL, or standard JSON.
    pub fn parse(source: &str) -> Result<Self> {
        if source.trim_start().starts_with('{') {
            return json::parse(source).map(Self::from_json).map_err(|error| anyhow!("bad JSON: {error}"));
        }
        Self::parse_config(source)
    }

    /// Parses an agent's configuration: HCL, or HCL's lenient JSON, which allows repeated keys, trailing commas and
    /// missing final braces.
    pub fn parse_config(source: &str) -> Result<Self> {
        let mut parser = Parser { rest: source, is_json: source.trim_start().starts_with('{') };
        let parsed = if parser.is_json { parser.value(0) } else { parser.items(0) };
        let line = source[..source.len() - parser.rest.len()].matches('\n').count() + 1;
        parsed.map_err(|problem| anyhow!("line {line}: {problem}"))
    }

    fn from_json(json: serde_json::Value) -> Self {
        match json {
            serde_json::Value::Null => Self::List(Vec::new()),
            serde_json::Value::String(text) => Self::Scalar(text),
            serde_json::Value::Array(items) => Self::List(items.into_iter().map(Self::from_json).collect()),
            serde_json::Value::Object(items) => {
                Self::Object(items.into_iter().map(|(key, value)| (key, Self::from_json(value))).collect())
            }
            other => Self::Scalar(other.to_string()),
        }
    }

    /// An object's keys and values. A list gives its key once per element, so a null gives no entry.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Self)> {
        let items = if let Self::Object(items) = self { &items[..] } else { &[] };
        items.iter().flat_map(|(key, value)| {
            let values = if let Self::List(values) = value { &values[..] } else { std::slice::from_ref(value) };
            values.iter().map(move |value| (key.as_str(), value))
        })
    }

    /// All values of a key. Like Nomad, it ignores case.
    pub fn all<'a>(&'a self, wanted: &'a str) -> impl Iterator<Item = &'a Self> {
        self.entries().filter(move |(key, _)| key.eq_ignore_ascii_case(wanted)).map(|(_, value)| value)
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Scalar(text) = self { Some(text) } else { None }
    }
}

/// Quotes a string for HCL, escaped so that no quote, line break or `${` in it has any effect.
pub fn quote(content: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c == '{' || text::is_unsafe(c) => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    };
    format!("\"{}\"", content.chars().map(escape).collect::<String>())
}

struct Parser<'a> {
    rest: &'a str,
    is_json: bool,
}

impl Parser<'_> {
    /// Skips spaces, commas and comments, and returns the next character without consuming it.
    fn peek(&mut self) -> Option<char> {
        loop {
            self.rest = self.rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
            let end = match self.rest.as_bytes() {
                _ if self.is_json => return self.rest.chars().next(),
                [b'#', ..] | [b'/', b'/', ..] => "\n",
                [b'/', b'*', ..] => "*/",
                _ => return self.rest.chars().next(),
            };
            self.rest = self.rest.split_once(end).map_or("", |(_, after)| after);
        }
    }

    fn take(&mut self, wanted: char) -> bool {
        let found = self.peek() == Some(wanted);
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    fn string(&mut self) -> Result<String> {
        let mut previous = '"';
        let mut braces = 0;
        for (at, c) in self.rest.char_indices() {
            match (previous, c) {
                (_, '\n') if braces == 0 => break,
                ('\\', _) => {}
                ('$', '{') => braces += 1,
                (_, '}') if braces > 0 => braces -= 1,
                (_, '"') if braces == 0 => {
                    let raw = &self.rest[..at];
                    self.rest = &self.rest[at + 1..];
                    // HCL's common escapes are JSON's. A string with others stays raw: truehz uses no such string.
                    return Ok(serde_json::from_str(&format!("\"{raw}\"")).unwrap_or_else(|_| raw.to_owned()));
                }
                _ => {}
            }
            previous = if previous == '\\' { ' ' } else { c };
        }
        bail!("a string has no closing quote")
    }

    fn heredoc(&mut self) -> Result<String> {
        let (marker, body) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
        let marker = marker.trim_start_matches(['<', '-']).trim();
        let length: usize = body.split_inclusive('\n').take_while(|line| line.trim() != marker).map(str::len).sum();
        self.rest = body[length..].trim_start().strip_prefix(marker).context("a heredoc has no end")?;
        Ok(body[..length].to_owned())
    }

    fn word(&mut self) -> Result<String> {
        if self.take('"') {
            return self.string();
        }
        let end = self.rest.find(|c: char| !c.is_alphanumeric() && !"_-+.".contains(c)).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        self.rest = rest;
        match rest.chars().next() {
            _ if !word.is_empty() => Ok(word.to_owned()),
            Some(c) => bail!("unexpected `{}`", c.escape_default()),
            None => bail!("unexpected end; a `}}` or a value may be missing"),
        }
    }

    fn value(&mut self, depth: usize) -> Result<Value> {
        if depth > MAX_DEPTH {
            bail!("nested deeper than the limit of {MAX_DEPTH}")
        } else if self.take('{') {
            self.items(depth + 1)
        } else if self.take('[') {
            let mut values = Vec::new();
            while !self.take(']') {
                values.push(self.value(depth + 1)?);
            }
            Ok(Value::List(values))
        } else if self.rest.starts_with("<<") {
            self.heredoc().map(Value::Scalar)
        } else {
            self.word().map(Value::Scalar)
        }
    }

    fn item(&mut self, depth: usize) -> Result<(String, Value)> {
        let key = self.word()?;
        if self.take(if self.is_json { ':' } else { '=' }) || self.peek() == Some('{') || depth > MAX_DEPTH {
            return Ok((key, self.value(depth)?));
        }
        Ok((key, Value::Object(vec![self.item(depth + 1)?])))
    }

    fn takes_end(&mut self, depth: usize) -> bool {
        if self.peek().is_none() { depth == 0 || self.is_json } else { depth > 0 && self.take('}') }
    }

    fn items(&mut self, depth: usize) -> Result<Value> {
        let mut items = Vec::new();
        while !self.takes_end(depth) {
            items.push(self.item(depth)?);
        }
        Ok(Value::Object(items))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compute_in(source: &str) -> Vec<String> {
        let config = Value::parse_config(source).unwrap();
        config
            .all("client")
            .flat_map(|client| client.all("cpu_total_compute"))
            .map(|value| value.text().unwrap().to_owned())
            .collect()
    }

    #[test]
    fn a_setting_is_found_only_where_it_is_one() {
        let source = r#"
            # client { cpu_total_compute = 1 }
            /* client { cpu_total_compute = 2 } */
            note = <<-END
              client { cpu_total_compute = 3 }
              END
            plugin "x" { config { args = ["}", "a\"}\\", "${ f("x") }"], on = true } }
            client {
              meta { "rack.id" = 1, cpu_total_compute = 4 }
              cpu_total_compute = 5000 // the real one
            }"#;
        assert_eq!(compute_in(source), ["5000"]);
        assert_eq!(compute_in(&source.replace('\n', "\r\n")), ["5000"]);
        assert_eq!(compute_in(r#"{"client": [{"cpu_total_compute": 5000}]}"#), ["5000"]);
        assert_eq!(
            compute_in(r#"{"client": {"cpu_total_compute": 1,}, "client": {"cpu_total_compute": "2"}"#),
            ["1", "2"]
        );
    }

    #[test]
    fn faults_have_a_line() {
        assert_eq!(Value::parse("a = 1\nb = \"x\n").unwrap_err().to_string(), "line 2: a string has no closing quote");
        assert!(Value::parse("a {\n b = 1\n").unwrap_err().to_string().starts_with("line 3: unexpected end"));
        for deep in ["a {".repeat(100_000), "a ".repeat(100_000), format!("a = {}", "[".repeat(100_000))] {
            assert!(Value::parse(&deep).unwrap_err().to_string().contains("limit"));
        }
    }

    #[test]
    fn any_text_survives_quoting() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let content: String = (0..rng.usize(..12))
                .map(|_| rng.choice(['"', '\\', '$', '{', '}', '\n', '\x1b', '#', 'é', '𝄞', 'u']).unwrap())
                .collect();
            let parsed = Value::parse(&format!("key = {}", quote(&content))).unwrap();
            assert_eq!(parsed, Value::Object(vec![("key".into(), Value::Scalar(content))]));
        }
    }
}
