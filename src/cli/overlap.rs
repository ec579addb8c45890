//! Refuses a command line whose output is a file that the same run reads, or writes otherwise.
//!
//! It goes by the arguments' types, so it covers every command: an [`OutputFile`] is written, and any other path is in use.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::ArgMatches;
use truehz_core::input::TREE_PARTS;
use truehz_core::sys::atomic;

use super::cluster::NOMAD_VARIABLES;
use super::output::OutputFile;
use super::sheet_place::SheetPlace;
use super::{Outcome, Settings, Stop};

/// A command for the shell. Any of its words may name a file that it reads.
#[derive(Clone)]
pub(super) struct ShellLine(pub String);

fn values<T: Clone + Send + Sync + 'static>(matches: &ArgMatches) -> Vec<&T> {
    matches.ids().flat_map(|id| matches.try_get_many(id.as_str()).ok().flatten().into_iter().flatten()).collect()
}

/// The files and folders that a run reads, and the sheets that it may write.
fn paths_in_use(matches: &ArgMatches, settings: &Settings) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = values::<PathBuf>(matches).into_iter().cloned().collect();
    paths.extend(values::<SheetPlace>(matches).into_iter().filter_map(SheetPlace::file).map(Path::to_owned));
    // The words of the commands that `watch` and `versus` run, and Nomad's variables, count if they name a file.
    let mut words: Vec<PathBuf> = values::<OsString>(matches).into_iter().map(PathBuf::from).collect();
    for ShellLine(line) in values(matches) {
        words.extend(line.split([' ', '<', '>', '=', ';', '|', '"', '\'']).map(PathBuf::from));
    }
    words.extend(NOMAD_VARIABLES.iter().filter_map(|name| settings.get(name)).map(PathBuf::from));
    paths.extend(words.into_iter().filter(|word| word.is_file()));
    paths.extend(settings.file().map(Path::to_owned));
    paths.into_iter().map(|path| if path == Path::new("-") { "/dev/stdin".into() } else { path }).collect()
}

/// Whether a file is part of a copied machine in this folder.
pub(super) fn is_in_machine_tree(file: &Path, folder: &Path) -> bool {
    let parts = TREE_PARTS.map(|name| atomic::real_path(&folder.join(name)));
    parts.iter().any(|part| part.exists() && atomic::real_path(file).starts_with(part))
}

pub(super) fn check(mut matches: &ArgMatches, settings: &Settings) -> Outcome {
    while let Some((_, inner)) = matches.subcommand() {
        matches = inner;
    }
    let mut in_use = paths_in_use(matches, settings);
    for output in values::<OutputFile>(matches).into_iter().filter_map(OutputFile::path) {
        if in_use.iter().any(|path| atomic::is_same_file(output, path) || is_in_machine_tree(output, path)) {
            return Err(refusal(output));
        }
        in_use.push(output.into());
    }
    Ok(())
}

pub(super) fn refusal(output: &Path) -> Stop {
    Stop::Usage(format!(
        "{} would be overwritten, and this run also reads or writes it. Name another file",
        output.display()
    ))
}
