//! Reads JSON from outside: within a bound on memory, and without quoting a file that is something else.

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;

/// A parser buffers each value in 32 bytes or more, whatever its size in the file. The largest report that truehz writes
/// has under 7 million.
const MOST_VALUES: usize = 8_000_000;
/// A list or an object takes as much memory as this many numbers.
const VALUES_PER_CONTAINER: usize = 8;

/// Fails unless the text starts as an object does. serde's own message would quote the text, which may be a token.
pub fn check_is_object(text: &[u8]) -> Result<()> {
    ensure!(text.trim_ascii_start().starts_with(b"{"), "it is not a JSON object");
    Ok(())
}

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    check_is_object(text.as_bytes())?;
    let weight = |byte: u8| match byte {
        b',' => 1,
        b'[' | b'{' => VALUES_PER_CONTAINER,
        _ => 0,
    };
    ensure!(text.bytes().map(weight).sum::<usize>() <= MOST_VALUES, "it has over the limit of {MOST_VALUES} values");
    Ok(serde_json::from_str(text)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_many_values_are_refused_and_no_token_is_quoted() {
        let error = |text: &str| parse::<Vec<u8>>(text).unwrap_err().to_string();
        assert!(error(&format!("{{\"a\": [{}0]}}", "0,".repeat(MOST_VALUES))).contains("limit"));
        assert!(error(&"{".repeat(MOST_VALUES / VALUES_PER_CONTAINER + 1)).contains("limit"));
        assert_eq!(error("12345678-aaaa"), "it is not a JSON object");
    }
}
