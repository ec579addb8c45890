//! Short, stable names for lists of facts. Sheets and drop-ins store them.

use sha2::{Digest, Sha256};

/// The first 16 hexadecimal digits of the SHA-256 of the facts as compact JSON.
pub fn digest(facts: &serde_json::Value) -> String {
    Sha256::digest(facts.to_string())[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
