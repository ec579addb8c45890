//! The `truehz` command.

fn main() -> std::process::ExitCode {
    truehz::cli::command_line()
}
