//! Decodes and sanitises external text: from firmware, saved files and servers.

use std::borrow::Cow;

/// Decodes as UTF-8, unless a byte order mark names another encoding.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// Whether a character could move a terminal's cursor, change its state, or reorder what it shows.
pub fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// One line with single spaces, safe to show anywhere.
pub fn printable(text: &str) -> String {
    let words: Vec<&str> =
        text.split(|c: char| c.is_whitespace() || c == '\0').filter(|word| !word.is_empty()).collect();
    words.join(" ").replace(is_unsafe, "\u{fffd}")
}

/// A short [`printable`] name, which ends at a NUL as firmware's strings do; `None` if it is blank.
pub fn name(text: &str) -> Option<String> {
    Some(printable(text.split('\0').next()?).chars().take(120).collect::<String>()).filter(|name| !name.is_empty())
}

/// The name under which a unit variant appears in JSON.
pub fn label(variant: &impl serde::Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|value| value.as_str().map(str::to_owned)).unwrap_or_default()
}

/// Formats a document as indented JSON that is safe to print on a terminal.
pub fn json(document: &impl serde::Serialize) -> String {
    let text = serde_json::to_string_pretty(document).expect("reports have only strings for keys");
    // JSON escapes only the first 32 control characters by itself.
    let escaped = |c: char| if c != '\n' && is_unsafe(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() };
    if text.is_ascii() && !text.contains('\x7f') {
        text + "\n"
    } else {
        text.chars().map(escaped).chain(["\n".into()]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_line_breaks_do_not_survive() {
        assert_eq!(name("CPU @ 728\0MHz").as_deref(), Some("CPU @ 728"));
        assert_eq!(printable(" a\r\n\tb\x1b[2J\u{9b}\u{202e}\0"), "a b\u{fffd}[2J\u{fffd}\u{fffd}");
    }
}
