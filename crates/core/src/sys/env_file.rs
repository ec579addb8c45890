//! Parses files of environment variables the way systemd reads an `EnvironmentFile`.

use std::iter::Peekable;
use std::str::Chars;

use anyhow::{Context, Result};

#[derive(Debug, PartialEq)]
pub struct Assignment {
    pub line: usize,
    /// The name as written, which may be invalid: systemd ignores a line such as `export A=1`.
    pub name: String,
    pub value: String,
}

/// What a backslash means.
#[derive(Clone, Copy, PartialEq)]
pub enum Backslash {
    /// As systemd reads it.
    Escapes,
    /// As in a Windows path.
    Plain,
}

struct Reader<'a> {
    backslash: Backslash,
    rest: Peekable<Chars<'a>>,
    line: usize,
}

impl Reader<'_> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.next()?;
        self.line += usize::from(c == '\n');
        Some(c)
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> String {
        let mut taken = String::new();
        while self.rest.peek().is_some_and(|c| wanted(*c)) {
            taken.extend(self.next());
        }
        taken
    }

    fn skip_blanks(&mut self) {
        self.take_while(|c| c == ' ' || c == '\t');
    }

    /// Appends a quoted string to `value`. `None` if the quote is never closed.
    fn quoted(&mut self, quote: char, value: &mut String) -> Option<()> {
        loop {
            match self.next()? {
                c if c == quote => return Some(()),
                '\\' if quote == '"' && self.backslash == Backslash::Escapes => match self.next()? {
                    '\n' => {}
                    c @ ('"' | '\\' | '`' | '$') => value.push(c),
                    c => value.extend(['\\', c]),
                },
                c => value.push(c),
            }
        }
    }

    /// Reads a value. Quotes are special only at its start, and `#` does not start a comment.
    fn value(&mut self) -> Option<String> {
        let mut value = String::new();
        self.skip_blanks();
        while let Some(quote) = self.rest.next_if(|c| matches!(c, '"' | '\'')) {
            self.quoted(quote, &mut value)?;
            self.skip_blanks();
        }
        let mut bare = String::new();
        while let Some(c) = self.next().filter(|c| *c != '\n') {
            bare.extend(if c == '\\' && self.backslash == Backslash::Escapes {
                self.next().filter(|escaped| *escaped != '\n')
            } else {
                Some(c)
            });
        }
        Some(value + bare.trim_end())
    }
}

/// The assignments in file order. If a name repeats, the later one takes effect.
pub fn parse(content: &str, backslash: Backslash) -> Result<Vec<Assignment>> {
    let content = content.replace("\r\n", "\n").replace('\r', "\n");
    let mut reader = Reader { backslash, rest: content.chars().peekable(), line: 1 };
    let mut assignments = Vec::new();
    loop {
        reader.take_while(char::is_whitespace);
        let (line, Some(&first)) = (reader.line, reader.rest.peek()) else { return Ok(assignments) };
        let is_comment = matches!(first, '#' | ';');
        let name = reader.take_while(|c| c != '\n' && (is_comment || c != '='));
        let has_value = reader.next() == Some('=');
        if !is_comment {
            let value = if has_value {
                reader.value().with_context(|| format!("line {line} has a quote that is never closed"))?
            } else {
                String::new()
            };
            assignments.push(Assignment { line, name: name.trim_end().into(), value });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_systemd_reads_them() {
        let content =
            "# A=0\n; B=0\n A = one two  \r\nB=\"x \\\"y\\\" \\n\"\nC='a\nb'\nD=long\\\nline # kept\nE=\nexport F=1";
        let found: Vec<String> = parse(content, Backslash::Escapes)
            .unwrap()
            .iter()
            .map(|one| format!("{} {}={}", one.line, one.name, one.value))
            .collect();
        assert_eq!(
            found,
            ["3 A=one two", "4 B=x \"y\" \\n", "5 C=a\nb", "7 D=longline # kept", "9 E=", "10 export F=1"]
        );
        assert_eq!(
            parse("A=1\nB=\"2\nC=3", Backslash::Escapes).unwrap_err().to_string(),
            "line 2 has a quote that is never closed"
        );
    }

    #[test]
    fn windows_paths_keep_their_backslashes() {
        let found = parse("A=C:\\ProgramData\\\r\nB=\"\\\\host\\a b\\\"\r\n", Backslash::Plain).unwrap();
        assert_eq!([&found[0].value, &found[1].value], [r"C:\ProgramData\", r"\\host\a b\"]);
    }
}
