//! Reads JSON from outside: within a bound on memory, and with errors that quote nothing of the file.

use anyhow::{Result, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde_json::error::Category;

/// A parser buffers each value in 32 bytes or more, whatever its size in the file. The largest report that truehz writes
/// has under 7 million.
const MOST_VALUES: usize = 8_000_000;
/// A list or an object takes as much memory as this many numbers.
const VALUES_PER_CONTAINER: usize = 8;

/// Says where a document is wrong. serde's own message would quote the value, which may be a token.
pub fn error_of(error: &serde_json::Error) -> anyhow::Error {
    let message = error.to_string();
    if error.classify() != Category::Data || message.starts_with("missing field") {
        anyhow!(message)
    } else if error.line() == 0 {
        anyhow!("a value has the wrong type or range")
    } else {
        anyhow!("the value at line {} column {} has the wrong type or range", error.line(), error.column())
    }
}

fn has_too_many_values(text: &str) -> bool {
    let weight = |byte: u8| match byte {
        b',' => 1,
        b'[' | b'{' => VALUES_PER_CONTAINER,
        _ => 0,
    };
    // Counting takes nearly as long as parsing, and most documents are too short to reach the limit.
    text.len() > MOST_VALUES / VALUES_PER_CONTAINER && text.bytes().map(weight).sum::<usize>() > MOST_VALUES
}

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    ensure!(!has_too_many_values(text), "it has over the limit of {MOST_VALUES} values");
    serde_json::from_str(text).map_err(|error| error_of(&error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_many_values_are_refused_and_no_value_is_quoted() {
        let error = |text: &str| parse::<Vec<u8>>(text).unwrap_err().to_string();
        assert!(error(&format!("[{}0]", "0,".repeat(MOST_VALUES))).contains("limit"));
        assert!(error(&"[".repeat(MOST_VALUES / VALUES_PER_CONTAINER + 1)).contains("limit"));
        assert_eq!(error("12345678-aaaa"), "the value at line 1 column 8 has the wrong type or range");
    }
}
