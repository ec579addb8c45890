//! Which namespaces a token may not see. Nomad leaves them out of its lists without a word.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::api::types::NullAsEmpty;
use crate::api::{ApiError, Client, encoded};
use crate::hcl;

/// Only a token that may read every namespace may read one that does not exist.
const NO_SUCH_NAMESPACE: &str = "truehz-no-such-namespace";

/// One of Nomad's lists, and the right that a token needs in each namespace to see all of it.
pub(crate) struct Listing {
    path: &'static str,
    right: &'static str,
}

pub(crate) const ALLOCATIONS: Listing = Listing { path: "/v1/allocations", right: "read-job" };
pub(crate) const JOBS: Listing = Listing { path: "/v1/jobs", right: "list-jobs" };

/// A namespace, or a link to a policy or a role.
#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Named {
    #[serde(rename = "ID")]
    id: String,
    name: String,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Token {
    policies: Vec<String>,
    roles: Vec<Named>,
}

#[serde_with::apply(_ => #[serde(with = "NullAsEmpty")])]
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Role {
    policies: Vec<Named>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Policy {
    rules: String,
}

/// What Nomad says if it has no such thing, as without ACLs, counts as an empty answer.
fn or_empty<T: Default>(answer: Result<T, ApiError>) -> Result<T, ApiError> {
    match answer {
        Err(ApiError::Status { status: 400 | 404 | 501, .. }) => Ok(T::default()),
        answer => answer,
    }
}

/// The names or patterns that a policy has rules for.
fn namespaces_in(rules: &str) -> anyhow::Result<Vec<String>> {
    let policy = hcl::Value::parse_config(rules)?;
    Ok(policy.all("namespace").flat_map(hcl::Value::entries).map(|(name, _)| name.to_owned()).collect())
}

/// Each namespace that Nomad lists, and each that the token's policies name. A namespace that they deny is only there.
fn known_namespaces(client: &Client) -> anyhow::Result<BTreeSet<String>> {
    let token: Token = match client.get("/v1/acl/token/self", &[]) {
        // A request without a token has the anonymous policy.
        Err(ApiError::Forbidden { .. }) => Token { policies: vec!["anonymous".into()], roles: Vec::new() },
        answer => or_empty(answer)?,
    };
    let mut policies = BTreeSet::from_iter(token.policies);
    for link in token.roles {
        let role: Role = or_empty(client.get(&format!("/v1/acl/role/{}", encoded(&link.id)), &[]))?;
        policies.extend(role.policies.into_iter().map(|policy| policy.name));
    }

    let listed: Vec<Named> = or_empty(client.get("/v1/namespaces", &[]))?;
    let mut names: BTreeSet<String> = listed.into_iter().map(|namespace| namespace.name).collect();
    for name in policies {
        let policy: Policy = or_empty(client.get(&format!("/v1/acl/policy/{}", encoded(&name)), &[]))?;
        names.extend(namespaces_in(&policy.rules)?);
    }
    Ok(names)
}

impl Listing {
    /// `name` may be a pattern, as in a policy.
    fn is_refused_in(&self, client: &Client, name: &str) -> Result<bool, ApiError> {
        let name = name.replace('*', NO_SUCH_NAMESPACE);
        match client.get_bytes(self.path, &[("namespace", &name), ("per_page", "1")]) {
            Err(ApiError::Forbidden { .. }) => Ok(true),
            Err(error) if error.affects_all_requests() => Err(error),
            _ => Ok(false),
        }
    }

    fn refused_namespaces(&self, client: &Client) -> anyhow::Result<Vec<String>> {
        if self.is_refused_in(client, "*")? {
            return Ok(vec!["*".into()]);
        }
        // A rule for one namespace takes the place of the rule for all.
        let names = Vec::from_iter(known_namespaces(client)?);
        let mut refused = Vec::new();
        for (name, is_refused) in names.iter().zip(client.for_all(&names, |name| self.is_refused_in(client, name))) {
            if is_refused? {
                refused.push(name.clone());
            }
        }
        Ok(refused)
    }

    /// Why the token may not see the whole list, if so.
    pub(crate) fn hidden(&self, client: &Client) -> Option<String> {
        match self.refused_namespaces(client) {
            Ok(names) if names.is_empty() => None,
            Ok(names) => {
                let names = client.redacted(&names.join("\", \""));
                Some(format!("the token lacks {} in namespace \"{names}\"", self.right))
            }
            Err(error) => Some(format!("the token's rights could not be read: {error}")),
        }
    }
}
