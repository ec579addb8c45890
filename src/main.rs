//! The `truehz` command.

fn main() -> std::process::ExitCode {
    truehz::command_line()
}
