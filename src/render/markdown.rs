//! What the Markdown formats share.

use truehz_core::text::printable;

/// Outside text as Markdown that shows just that text.
pub(super) fn escaped(text: &str) -> String {
    let is_markup = |c: char| c.is_ascii_punctuation() && !"%,-+()".contains(c);
    let mut out = String::new();
    let printable = printable(text);
    for (index, c) in printable.char_indices() {
        // A full stop can only be markup at the start of a line, or within a host name that would become a link.
        let is_plain_stop = c == '.' && !printable[index + 1..].starts_with(char::is_alphabetic);
        if is_markup(c) && !is_plain_stop {
            out.push('\\');
        }
        out.push(c);
    }
    out
}
