//! Where an option's value comes from: a flag beats a variable, which beats the settings file. Empty is unset.
//!
//! clap is shown no variable. Those that count become flags, each tried by itself first, so that an error can name it.
//! No error shows a value, since a slip of the hand can put a token into any setting.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, CommandFactory, FromArgMatches};
use truehz_core::sys::env_file::{Assignment, Dialect};
use truehz_core::sys::files::MIB;
use truehz_core::sys::{env_file, files};
use truehz_core::text;

use super::cluster::NOMAD_VARIABLES;
use super::help::Detail;
use super::output::tell;
use super::typed_flags::TypedFlags;
use super::{Arguments, Stop, help};
use crate::cli::sys::owner;

const DIALECT: Dialect = if cfg!(windows) { Dialect::WindowsSettings } else { Dialect::Settings };

/// The group of the arguments that name another machine. This machine's settings file does not apply to that.
pub(super) const OTHER_MACHINE: &str = "other_machine";

/// The weakest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Origin {
    File,
    Variable,
    Flag,
}

#[derive(Default)]
pub(super) struct Settings {
    /// Only if there is such a file.
    path: Option<PathBuf>,
    assignments: BTreeMap<String, Assignment>,
    /// Why the file could not be used. Each command decides whether it can go on.
    pub fault: Option<SettingsFault>,
    /// Each setting that counts and where it is from, for the log.
    origins: Vec<String>,
    pub typed: TypedFlags,
}

pub(super) struct SettingsFault {
    pub message: String,
    /// Whether it is only that the default file cannot be opened, as when it holds a token and the user is not root.
    pub is_private: bool,
}

struct Setting {
    origin: Origin,
    value: String,
    /// The variable's name, and the line if it is from the file.
    place: String,
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.place)
    }
}

fn variable_of(arg: &Arg) -> Option<&str> {
    arg.get_env()?.to_str()
}

fn variables_in(command: &Command) -> Vec<&str> {
    command.get_arguments().filter_map(variable_of).chain(command.get_subcommands().flat_map(variables_in)).collect()
}

pub(super) fn without_variables(command: Command) -> Command {
    command.mut_args(|arg| arg.env(None)).mut_subcommands(without_variables)
}

/// The command that was chosen, and its own arguments.
fn leaf<'a>(command: &'a Command, matches: &'a ArgMatches) -> (&'a Command, &'a ArgMatches) {
    match matches.subcommand().and_then(|(name, inner)| Some((command.find_subcommand(name)?, inner))) {
        Some((command, matches)) => leaf(command, matches),
        None => (command, matches),
    }
}

fn is_switch(arg: &Arg) -> bool {
    matches!(arg.get_action(), ArgAction::SetTrue)
}

fn truth(value: &str) -> Option<bool> {
    match value.to_ascii_lowercase().as_str() {
        "1" | "y" | "yes" | "t" | "true" | "on" => Some(true),
        "0" | "n" | "no" | "f" | "false" | "off" => Some(false),
        _ => None,
    }
}

fn given(matches: &ArgMatches, id: &str) -> Option<String> {
    let values = matches.try_get_raw(id).ok()??;
    let joined = values.map(|value| value.to_string_lossy()).collect::<Vec<_>>().join(",");
    (matches.value_source(id) == Some(ValueSource::CommandLine)).then_some(joined)
}

impl Settings {
    /// An empty variable is an unset one. Secrets are read only here, so that no help text or process list shows them.
    fn find(&self, name: &str) -> Option<Setting> {
        if let Some(value) = std::env::var(name).ok().filter(|value| !value.is_empty()) {
            return Some(Setting { origin: Origin::Variable, value, place: format!("the variable {name}") });
        }
        self.in_file(name)
    }

    fn in_file(&self, name: &str) -> Option<Setting> {
        let Assignment { line, value, .. } = self.assignments.get(name).filter(|found| !found.value.is_empty())?;
        Some(Setting {
            origin: Origin::File,
            value: value.clone(),
            place: format!("{}, line {line}: {name}", self.path.as_ref()?.display()),
        })
    }

    pub(super) fn get(&self, name: &str) -> Option<String> {
        self.find(name).map(|setting| setting.value)
    }

    /// Whether a path came only from the setting `name` in the file, while the variable `rival` is set. It lets an
    /// operator's own token win over the node's token file.
    pub(super) fn is_beaten(&self, name: &str, path: &Path, rival: &str) -> bool {
        self.find(name).is_some_and(|own| own.origin == Origin::File && Path::new(&own.value) == path)
            && self.find(rival).is_some_and(|rival| rival.origin == Origin::Variable)
    }

    /// Whether the file has this setting, and no variable overrides it.
    pub(super) fn is_from_file(&self, name: &str) -> bool {
        self.find(name).is_some_and(|setting| setting.origin == Origin::File)
    }

    /// The settings file, if there is one.
    pub(super) fn file(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// A command's arguments as the settings file alone gives them, as at a boot. `None` if they are not valid.
    pub(super) fn of_file_alone<T: Args + FromArgMatches>(&self) -> Option<T> {
        let command = T::augment_args(Command::new("truehz"));
        let mut words = vec![OsString::from("truehz")];
        for arg in command.get_arguments() {
            if let Some(setting) = variable_of(arg).and_then(|name| self.in_file(name)) {
                words.extend(as_flag(arg, &setting).ok()?);
            }
        }
        T::from_arg_matches(&without_variables(command).try_get_matches_from(words).ok()?).ok()
    }

    pub(super) fn log(&self) {
        log::debug!("settings file: {}", self.file().map_or("none".into(), |path| path.display().to_string()));
        self.origins.iter().for_each(|origin| log::debug!("setting: {origin}"));
    }

    /// Refuses a value that has swallowed another setting, before it is used as a path or a name.
    fn check_each_stands_alone(&self, names: &[&str]) -> Result<(), Stop> {
        for setting in names.iter().filter_map(|name| self.find(name)) {
            let value = setting.value.trim();
            let has_assignment = value
                .rsplit_once('=')
                .is_some_and(|(before, _)| before.contains("NOMAD_") || before.contains("TRUEHZ_"));
            if has_assignment || value.contains('\n') {
                return Err(Stop::Usage(format!(
                    "{setting} runs on into another setting. Put each on its own line, close every quote, and end no \
                     line with a backslash"
                )));
            }
        }
        Ok(())
    }

    fn read(path: PathBuf, is_default: bool) -> Self {
        let unusable = |cause: String, is_private| {
            let message = format!("cannot use {} as settings: {cause}", path.display());
            Self { fault: Some(SettingsFault { message, is_private }), ..Self::default() }
        };
        let trusted = if is_default { owner::check_trusted(&path) } else { Ok(()) };
        let bytes = match trusted.and_then(|()| files::read_named(&path, MIB)) {
            Ok(bytes) => bytes,
            Err(error) if is_default && error.kind() == ErrorKind::NotFound => return Self::default(),
            Err(error) => return unusable(files::cause(&error), is_default),
        };
        let mut assignments = match env_file::parse(&text::decode(&bytes), DIALECT) {
            Ok(assignments) => assignments,
            Err(error) => return unusable(error.to_string(), false),
        };
        for assignment in &mut assignments {
            if let Some(("export", name)) = assignment.name.split_once(char::is_whitespace) {
                assignment.name = name.trim_start().to_owned();
            }
        }
        let whole = Arguments::command();
        let known = variables_in(&whole);
        for Assignment { line, name, .. } in &assignments {
            let is_odd = name.contains(char::is_whitespace)
                || name.to_ascii_uppercase().starts_with("TRUEHZ_") && !known.contains(&name.as_str());
            if is_odd {
                let is_a_name = name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
                let shown = if is_a_name { name } else { "the line" };
                tell(&format!(
                    "{}, line {line}: {shown} is passed over, since it is not a known NAME=VALUE with nothing before \
                     it",
                    path.display()
                ));
            }
        }
        Self {
            assignments: assignments.into_iter().map(|one| (one.name.clone(), one)).collect(),
            path: Some(path),
            ..Self::default()
        }
    }

    fn load(command: &Command, matches: &ArgMatches) -> Self {
        if !command.get_arguments().any(|arg| arg.get_id() == "settings") {
            return Self::default();
        }
        match given(matches, "settings").or_else(|| Self::default().get("TRUEHZ_SETTINGS")) {
            Some(none) if none == "none" => Self::default(),
            Some(path) => Self::read(path.into(), false),
            None if matches.ids().any(|id| id == OTHER_MACHINE) => Self::default(),
            None => Self::read(super::places::settings(), true),
        }
    }

    fn setting_for(&self, matches: &ArgMatches, arg: &Arg) -> Option<Setting> {
        if let Some(value) = given(matches, arg.get_id().as_str()) {
            return Some(Setting { origin: Origin::Flag, value, place: String::new() });
        }
        let setting = self.find(variable_of(arg)?)?;
        (arg.get_id() != "settings").then_some(setting)
    }

    /// The settings that count, after the stronger of any two that conflict has won.
    fn in_force<'a>(&self, command: &'a Command, matches: &ArgMatches) -> Result<Vec<(&'a Arg, Setting)>, Stop> {
        let all: Vec<(&Arg, Setting)> =
            command.get_arguments().filter_map(|arg| Some((arg, self.setting_for(matches, arg)?))).collect();
        let excludes = |a: &Arg, b: &Arg| command.get_arg_conflicts_with(a).contains(&b);
        let mut beaten = Vec::new();
        for (arg, setting) in &all {
            for (_, rival) in all.iter().filter(|(other, _)| excludes(arg, other) || excludes(other, arg)) {
                if rival.origin == setting.origin {
                    return Err(Stop::Usage(format!("{setting} cannot be used with {rival}")));
                }
                if rival.origin > setting.origin {
                    beaten.push(*arg);
                }
            }
        }
        Ok(all.into_iter().filter(|(arg, _)| !beaten.contains(arg)).collect())
    }

    /// The log shows no value that could be a secret.
    fn note_origins(&mut self, in_force: &[(&Arg, Setting)]) {
        for (arg, setting) in in_force {
            let is_harmless = variable_of(arg).is_some_and(|name| name != "TRUEHZ_TOKEN_FILE");
            let value = if is_harmless { &setting.value } else { "..." };
            let origin = if setting.origin == Origin::Flag { "the command line" } else { &setting.place };
            self.origins.push(format!("--{} {value}, from {origin}", arg.get_long().unwrap_or(arg.get_id().as_str())));
        }
        let for_nomad: Vec<Setting> = NOMAD_VARIABLES.iter().filter_map(|name| self.find(name)).collect();
        self.origins.extend(for_nomad.iter().map(|setting| format!("{setting} is set")));
    }
}

/// `None` for a switch that is off.
fn as_flag(arg: &Arg, setting: &Setting) -> Result<Option<OsString>, Stop> {
    let long = arg.get_long().unwrap_or_default();
    if is_switch(arg) {
        let is_on =
            truth(&setting.value).ok_or_else(|| Stop::Usage(format!("{setting} is not valid: give true or false")))?;
        return Ok(is_on.then(|| format!("--{long}").into()));
    }
    let flag = format!("--{long}={}", setting.value);
    let alone = Arg::new("value")
        .long(long.to_owned())
        .value_parser(arg.get_value_parser().clone())
        .value_delimiter(arg.get_value_delimiter());
    if let Err(error) = Command::new("truehz").arg(alone).try_get_matches_from(["truehz", &flag]) {
        let choices: Vec<String> = arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        let cause = std::error::Error::source(&error)
            .map_or(format!("give one of {}", choices.join(", ")), ToString::to_string);
        return Err(Stop::Usage(format!("{setting} is not valid: {cause}")));
    }
    Ok(Some(flag.into()))
}

pub(super) fn parse() -> Result<(ArgMatches, Settings), Stop> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let detail = if words.iter().any(|word| word == "-h") { Detail::Brief } else { Detail::Full };
    let mut whole = Arguments::command();
    let parser = without_variables(help::with_pages(Arguments::command(), detail));
    whole.build();
    let first = parser.clone().try_get_matches_from(&words).map_err(Stop::Arguments)?;
    let (command, matches) = leaf(&whole, &first);
    let mut settings = Settings::load(command, matches);
    let reaches_nomad = command.get_arguments().any(|arg| arg.get_id() == "address");
    let mut names: Vec<&str> = command.get_arguments().filter_map(variable_of).collect();
    if reaches_nomad {
        names.extend(NOMAD_VARIABLES);
    }
    settings.check_each_stands_alone(&names)?;
    let in_force = settings.in_force(command, matches)?;
    settings.note_origins(&in_force);
    let typed = in_force.iter().filter(|(_, setting)| setting.origin == Origin::Flag);
    settings.typed = TypedFlags::of(typed.map(|(arg, _)| *arg));
    for (arg, setting) in in_force.iter().filter(|(_, setting)| setting.origin != Origin::Flag) {
        let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
        words.splice(end..end, as_flag(arg, setting)?);
    }
    Ok((parser.try_get_matches_from(words).map_err(Stop::Arguments)?, settings))
}
