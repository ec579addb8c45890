//! Whether the agent reads truehz's drop-in at all, and what it reads after it.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use truehz_probe::units::Mhz;

use crate::provision::agent::Agent;
use crate::provision::folder::NAME;
use crate::provision::other_configs::OtherConfigs;

/// Whether two paths lead to one file. `None` if that cannot be told from here: the agent's path may be relative, or
/// inside a container.
fn is_same(agents: &Path, own: &Path) -> Option<bool> {
    Some(Some(agents).filter(|path| path.is_absolute())?.canonicalize().ok()? == own.canonicalize().ok()?)
}

/// The files that the agent has loaded after truehz's. `None` if it has not loaded that, or has not said.
pub(super) fn loaded_after_drop_in(agent: &Agent) -> Option<&[PathBuf]> {
    let files = &agent.config.files;
    Some(&files[files.iter().rposition(|file| file.ends_with(NAME))? + 1..])
}

/// How it shows that the agent will not read the drop-in at its next start either, if it does.
pub(super) fn why_not_loaded(agent: &Agent, drop_in: &Path, others: &OtherConfigs) -> Option<String> {
    let config = &agent.config;
    let folder = drop_in.parent()?;
    if let Some(loaded) = config.files.iter().rfind(|file| file.ends_with(NAME)) {
        return (is_same(loaded, drop_in) == Some(false)).then(|| format!("it loads {} instead", loaded.display()));
    }
    if agent.record.is_some() {
        return None;
    }
    let leads_to_it = |path: &PathBuf| Some(is_same(path, folder)? || is_same(path, drop_in)?);
    let arguments: Vec<Option<bool>> = config.config_paths.iter().map(leads_to_it).collect();
    if arguments.contains(&Some(true)) {
        return None;
    }
    let was_loaded = |name: &String| config.files.iter().any(|file| file.ends_with(name));
    let written_at = drop_in.metadata().and_then(|file| file.modified()).ok();
    if !arguments.is_empty() && !arguments.contains(&None) {
        Some("none of its -config arguments names that file or its folder".into())
    } else if !config.files.is_empty() && !others.names.is_empty() && !others.names.iter().any(was_loaded) {
        Some("it has loaded no file of that folder".into())
    } else {
        (agent.started_at? > written_at?)
            .then(|| "it has started since the file was written, and has none of its settings".into())
    }
}

/// Whether the agent has restarted with the drop-in, and the servers do not know that yet. `started_at` is when the process
/// that runs now started, and `answer` is `None` if Nomad gave none.
pub(super) fn is_registering(
    answer: Option<&Agent>,
    started_at: Option<SystemTime>,
    drop_in: &Path,
    stored: Mhz,
) -> bool {
    /// An agent that is a server too can take half a minute to answer.
    const START_UP: Duration = Duration::from_secs(60);

    let written_at = drop_in.metadata().and_then(|file| file.modified()).ok();
    let restarted_at = started_at.filter(|started_at| written_at.is_some_and(|written_at| written_at < *started_at));
    let Some(agent) = answer else {
        return restarted_at.is_some_and(|time| time.elapsed().is_ok_and(|age| age < START_UP));
    };
    if agent.status == "ready" && agent.capacity.total_mhz == stored.whole() {
        return false;
    }
    agent.config.client.total_mhz == stored.whole()
        || restarted_at.is_some_and(|time| agent.started_at.is_none_or(|registered| registered < time))
}
