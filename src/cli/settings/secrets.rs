//! Keeps a token out of messages when a slip in the settings has put it into another setting's value.

/// The settings whose values are secrets. No message shows those.
const SECRETS: [&str; 2] = ["NOMAD_TOKEN", "NOMAD_HTTP_AUTH"];
/// Every valid choice, number and duration is shorter than this, and no token is.
const LONGEST_SHOWN: usize = 16;

/// Whether a word is an ACL token, which is a UUID, or a workload identity, which is a JWT.
fn is_token(word: &str) -> bool {
    let lengths: Vec<usize> = word.split('-').map(str::len).collect();
    let is_uuid = lengths == [8, 4, 4, 4, 12] && word.chars().all(|c| c == '-' || c.is_ascii_hexdigit());
    is_uuid || word.starts_with("eyJ")
}

/// Whether a value holds something like `NOMAD_TOKEN=`.
fn holds_assignment(value: &str) -> bool {
    let names = value
        .rsplit('=')
        .skip(1)
        .map(|before| before.trim_end().rsplit(|c: char| !c.is_ascii_uppercase() && c != '_').next());
    names.flatten().any(|name| name.contains('_') || name.ends_with("TOKEN"))
}

/// What is wrong with a value that may hold a secret which does not belong there.
pub(crate) fn slip_in(name: &str, value: &str) -> Option<&'static str> {
    if SECRETS.contains(&name) {
        None
    } else if value.trim().contains('\n') || holds_assignment(value) {
        Some(
            "runs on into another setting. Put each on its own line, close every quote, and end no line with a backslash",
        )
    } else if value.split([' ', '\t', '#', '"', '\'']).any(is_token) {
        Some("holds what looks like a token. A token goes in NOMAD_TOKEN, or in the file that TRUEHZ_TOKEN_FILE names")
    } else {
        None
    }
}

/// `'nomnal'` for a value that is too short to hold a secret, and otherwise `not valid`.
pub(super) fn quoted_if_harmless(value: &str) -> String {
    if value.len() <= LONGEST_SHOWN { format!("'{value}'") } else { "not valid".into() }
}

/// The variable's name in a line that is no proper assignment, without whatever follows it.
pub(super) fn name_in(line: &str) -> &str {
    let mut names = line.split(|c: char| !c.is_ascii_alphabetic() && c != '_');
    let is_ours = |name: &&str| ["TRUEHZ_", "NOMAD_"].iter().any(|start| name.to_ascii_uppercase().starts_with(start));
    names.find(is_ours).unwrap_or("it")
}
