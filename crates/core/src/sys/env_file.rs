//! Parses files of environment variables, such as systemd's `EnvironmentFile` and truehz's settings.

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

/// Whose rules to read a file by.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Systemd,
    /// As systemd's, but a `#` after a blank starts a comment, as in a shell.
    Settings,
    /// The same where a backslash is plain text, as in a Windows path.
    WindowsSettings,
}

struct Reader<'a> {
    dialect: Dialect,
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

    /// Returns whether there were any.
    fn skip_blanks(&mut self) -> bool {
        !self.take_while(|c| c == ' ' || c == '\t').is_empty()
    }

    /// Appends a quoted string to `value`. `None` if the quote is never closed.
    fn quoted(&mut self, quote: char, value: &mut String) -> Option<()> {
        loop {
            match self.next()? {
                c if c == quote => return Some(()),
                '\\' if quote == '"' && self.dialect != Dialect::WindowsSettings => match self.next()? {
                    '\n' => {}
                    c @ ('"' | '\\' | '`' | '$') => value.push(c),
                    c => value.extend(['\\', c]),
                },
                c => value.push(c),
            }
        }
    }

    /// Reads a value. Quotes are special only at its start.
    fn value(&mut self) -> Option<String> {
        let mut value = String::new();
        let mut is_after_blank = self.skip_blanks();
        while let Some(quote) = self.rest.next_if(|c| matches!(c, '"' | '\'')) {
            self.quoted(quote, &mut value)?;
            is_after_blank = self.skip_blanks();
        }
        let mut bare = String::new();
        while let Some(c) = self.next().filter(|c| *c != '\n') {
            if c == '#' && is_after_blank && self.dialect != Dialect::Systemd {
                self.take_while(|c| c != '\n');
                break;
            }
            is_after_blank = c == ' ' || c == '\t';
            bare.extend(if c == '\\' && self.dialect != Dialect::WindowsSettings {
                self.next().filter(|escaped| *escaped != '\n')
            } else {
                Some(c)
            });
        }
        Some(value + bare.trim_end())
    }
}

/// The assignments in file order. If a name repeats, the later one takes effect.
pub fn parse(content: &str, dialect: Dialect) -> Result<Vec<Assignment>> {
    let content = content.replace("\r\n", "\n").replace('\r', "\n");
    let mut reader = Reader { dialect, rest: content.chars().peekable(), line: 1 };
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
        let found: Vec<String> = parse(content, Dialect::Systemd)
            .unwrap()
            .iter()
            .map(|one| format!("{} {}={}", one.line, one.name, one.value))
            .collect();
        assert_eq!(
            found,
            ["3 A=one two", "4 B=x \"y\" \\n", "5 C=a\nb", "7 D=longline # kept", "9 E=", "10 export F=1"]
        );
        assert_eq!(
            parse("A=1\nB=\"2\nC=3", Dialect::Systemd).unwrap_err().to_string(),
            "line 2 has a quote that is never closed"
        );
    }

    #[test]
    fn a_setting_loses_the_comment_after_it() {
        let content = "A=s.toml  # it's shared\nB=\"x # y\" # z\nC= # unset\nD=a#b\nE=#1";
        let values: Vec<String> = parse(content, Dialect::Settings).unwrap().into_iter().map(|one| one.value).collect();
        assert_eq!(values, ["s.toml", "x # y", "", "a#b", "#1"]);
    }

    #[test]
    fn windows_paths_keep_their_backslashes() {
        let found = parse("A=C:\\ProgramData\\\r\nB=\"\\\\host\\a b\\\"\r\n", Dialect::WindowsSettings).unwrap();
        assert_eq!([&found[0].value, &found[1].value], [r"C:\ProgramData\", r"\\host\a b\"]);
    }
}
