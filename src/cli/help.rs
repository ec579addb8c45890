//! The help pages. `-h` shows a command's main flags, and `--help` all of them.

use clap::{Arg, ArgAction, Command};

use super::cluster::NOMAD_VARIABLES;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    Brief,
    Full,
    /// For the man pages, which repeat the shared options.
    Manual,
}

const GROUPS: [(&str, &[&str]); 3] = [
    ("On any machine", &["compare", "check", "versus", "bench", "watch", "capture", "gpu"]),
    ("For Nomad", &["apply", "status", "fleet", "sheet", "quota"]),
    ("Other", &["generate"]),
];

const EXIT_CODES: &str =
    "Exit codes: 0 done; 1 failed, or no CPU total; 2 bad usage; 3 a check found a difference; 130 interrupted.";

/// What one command's page has beside its flags' own help.
struct Page {
    command: &'static str,
    /// The flags that `-h` shows.
    main: &'static str,
    examples: &'static [&'static str],
}

const PAGES: &[Page] = &[
    Page { command: "truehz", main: "", examples: &["truehz --expect 3.7GHz"] },
    Page {
        command: "truehz compare",
        main: "expect plot per-cpu root format",
        examples: &["truehz compare --expect 3.7GHz", "truehz compare old-vm.tar.gz new-vm.tar.gz --plot machines.svg"],
    },
    Page {
        command: "truehz check",
        main: "expect max-steal sheet exit-codes format",
        examples: &["truehz check --expect 3GHz", "truehz check --exit-codes nagios"],
    },
    Page {
        command: "truehz bench",
        main: "duration load expect plot baseline max-drop format",
        examples: &[
            "truehz bench --duration 10m --load heavy --plot clock.svg",
            "truehz bench --baseline before.json --max-drop 10%",
        ],
    },
    Page {
        command: "truehz versus",
        main: "margin duration method format output",
        examples: &["truehz versus ./old ./new"],
    },
    Page {
        command: "truehz watch",
        main: "duration baseline max-drop format output",
        examples: &[
            "truehz watch",
            "truehz watch -f json -o before.json -- cargo bench",
            "truehz watch --baseline before.json -- cargo bench",
        ],
    },
    Page {
        command: "truehz capture",
        main: "label duration expect",
        examples: &["truehz capture --label web-1 web-1.tar.gz", "truehz --root web-1.tar.gz"],
    },
    Page { command: "truehz gpu", main: "format root", examples: &["truehz gpu --format json"] },
    Page {
        command: "truehz apply",
        main: "check remove force allow-over-allocation sheet publish scale config-dir",
        examples: &["truehz apply --check", "sudo truehz apply --sheet nomad:truehz/sheet --publish"],
    },
    Page {
        command: "truehz status",
        main: "offline config-dir format output",
        examples: &["sudo truehz status", "sudo truehz status --format prometheus --output truehz.prom"],
    },
    Page {
        command: "truehz fleet",
        main: "check ignore pool sheet format",
        examples: &["truehz fleet", "truehz fleet --check --ignore burstable"],
    },
    Page {
        command: "truehz fleet survey",
        main: "path artifact save-sheet pool yes format output",
        examples: &["truehz fleet survey --format json --output survey.json"],
    },
    Page {
        command: "truehz fleet plan",
        main: "survey sheet basis scale remove pool",
        examples: &[
            "truehz fleet plan --survey survey.json",
            "truehz fleet plan --sheet nomad:truehz/sheet --scale 0.7",
        ],
    },
    Page { command: "truehz sheet", main: "", examples: &["truehz sheet show nomad:truehz/sheet"] },
    Page {
        command: "truehz sheet build",
        main: "output basis force",
        examples: &["truehz sheet build reports/ --output sheet.toml"],
    },
    Page { command: "truehz sheet show", main: "format", examples: &["truehz sheet show nomad:truehz/sheet"] },
    Page { command: "truehz sheet set", main: "basis force", examples: &["truehz sheet set sheet.toml amd-epyc 2900"] },
    Page { command: "truehz sheet remove", main: "", examples: &["truehz sheet remove sheet.toml amd-epyc"] },
    Page { command: "truehz quota", main: "", examples: &["truehz quota usage"] },
    Page {
        command: "truehz quota spec",
        main: "cpu memory device share output",
        examples: &["truehz quota spec team-a --share 25% --output team-a.hcl"],
    },
    Page {
        command: "truehz quota usage",
        main: "namespace format",
        examples: &["truehz quota usage --namespace team-a"],
    },
    Page {
        command: "truehz quota check",
        main: "namespace job format",
        examples: &["truehz quota check team-a.hcl --namespace team-a"],
    },
    Page { command: "truehz generate", main: "", examples: &["truehz generate completions bash"] },
];

fn is_listed(list: &str, arg: &Arg) -> bool {
    list.split(' ').any(|name| arg.get_long() == Some(name))
}

/// Leaves a long list of values to `--help`.
fn in_brief(arg: Arg) -> Arg {
    let has_many_values = arg.get_possible_values().len() > 6;
    let arg = arg.help_heading(None);
    if has_many_values { arg.hide_possible_values(true) } else { arg }
}

/// Names the flag's variable, and explains each of its values on a line of its own.
fn in_full(arg: Arg) -> Arg {
    let mut help = arg.get_help().unwrap_or_default().to_string();
    help.extend(arg.get_env().map(|name| format!(" [env: {}]", name.display())));
    let values = arg.get_possible_values();
    if values.iter().all(|value| value.get_help().is_none()) {
        return arg.help(help);
    }
    help.extend(arg.get_default_values().first().map(|value| format!(" [default: {}]", value.display())));
    help.extend(
        values.iter().map(|value| format!("\n- {}: {}", value.get_name(), value.get_help().unwrap_or_default())),
    );
    arg.help(help).hide_possible_values(true).hide_default_value(true)
}

/// The commands of the first page, in their groups.
fn command_groups(truehz: &Command, detail: Detail) -> String {
    let mut text = String::new();
    for (title, names) in &GROUPS[..if detail == Detail::Brief { 2 } else { GROUPS.len() }] {
        text += &format!("\n{title}:\n");
        for command in names.iter().filter_map(|name| truehz.find_subcommand(name)) {
            text += &format!("  {:<9}{}\n", command.get_name(), command.get_about().unwrap_or_default());
        }
    }
    text.trim_end().into()
}

/// What follows the flags: the examples, and then the command's own text or where to find more.
fn footer(command: &Command, path: &str, examples: &[&str], detail: Detail, shared: &[String]) -> String {
    let mut parts = Vec::new();
    if !examples.is_empty() {
        parts.push(format!("Examples:\n  {}", examples.join("\n  ")));
    }
    if detail == Detail::Brief {
        parts.push(format!("`{path} --help` lists all options."));
        return parts.join("\n\n");
    }
    parts.extend(command.get_after_help().map(ToString::to_string));
    if path == "truehz" {
        parts.push(EXIT_CODES.into());
    } else if shared.is_empty() && command.get_arguments().any(|arg| arg.get_id() == "address") {
        parts.push(format!("truehz reaches Nomad as the nomad command does, through {}.", NOMAD_VARIABLES.join(", ")));
    }
    parts.join("\n\n")
}

/// The flags of a command for any machine that plain `truehz` explains in the same words, apart from its main ones.
fn shared_flags(command: &Command, page: &Page, plain: &[Arg]) -> Vec<String> {
    if !GROUPS[0].1.contains(&command.get_name()) {
        return Vec::new();
    }
    let is_shared =
        |arg: &&Arg| plain.iter().any(|own| own.get_id() == arg.get_id() && own.get_help() == arg.get_help());
    let shared =
        command.get_arguments().filter(is_shared).filter(|arg| !is_listed(page.main, arg) && !is_listed("output", arg));
    shared.filter_map(Arg::get_long).map(str::to_owned).collect()
}

fn with_page(command: Command, path: &str, detail: Detail, plain: &[Arg]) -> Command {
    const NO_PAGE: Page = Page { command: "", main: "", examples: &[] };
    let page = PAGES.iter().find(|page| page.command == path).unwrap_or(&NO_PAGE);
    let shared = if detail == Detail::Full { shared_flags(&command, page, plain) } else { Vec::new() };
    let shown = |arg: Arg| match detail {
        Detail::Brief if arg.is_positional() => arg,
        Detail::Brief if is_listed(page.main, &arg) => in_brief(arg),
        Detail::Brief => arg.hide(true),
        Detail::Full if is_listed(&shared.join(" "), &arg) => arg.hide(true),
        Detail::Full | Detail::Manual => in_full(arg),
    };
    // clap's long help gives every flag three lines or more, so both flags show its short form.
    let help = Arg::new("help").short('h').long("help").action(ArgAction::HelpShort).hide(true);
    let mut footer = footer(&command, path, page.examples, detail, &shared);
    if !shared.is_empty() {
        footer = format!("As in `truehz --help`: --{}.\n\n{footer}", shared.join(", --"));
    }
    let command = command.mut_args(shown).disable_help_flag(true).arg(help).after_help(footer);
    command.mut_subcommands(|inner| {
        let path = format!("{path} {}", inner.get_name());
        with_page(inner, &path, detail, plain)
    })
}

/// Gives the whole command line its help pages. Each flag's variable is named there, so call it before those are removed.
pub(super) fn with_pages(truehz: Command, detail: Detail) -> Command {
    let groups = command_groups(&truehz, detail);
    let plain: Vec<Arg> = truehz.get_arguments().cloned().collect();
    let options = if detail != Detail::Brief { "\n\nOptions without a command:\n{options}" } else { "" };
    let truehz = if detail != Detail::Brief { truehz.mut_args(|arg| arg.help_heading(None)) } else { truehz };
    with_page(truehz, "truehz", detail, &plain)
        .help_template(format!("{{about}}\n\nUsage: truehz [COMMAND] [OPTIONS]\n{groups}{options}{{after-help}}"))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Arguments;

    #[test]
    fn every_page_names_real_flags_and_its_examples_parse() {
        let truehz = Arguments::command();
        for page in PAGES {
            let command =
                page.command.split(' ').skip(1).fold(&truehz, |outer, name| outer.find_subcommand(name).unwrap());
            for flag in page.main.split_whitespace() {
                assert!(command.get_arguments().any(|arg| is_listed(flag, arg)), "{} --{flag}", page.command);
            }
            for example in page.examples {
                truehz.clone().try_get_matches_from(example.trim_start_matches("sudo ").split(' ')).expect(example);
            }
        }
        let is_grouped = |name| GROUPS.iter().any(|(_, names)| names.contains(&name));
        assert!(truehz.get_subcommands().all(|command| command.is_hide_set() != is_grouped(command.get_name())));
    }
}
