use clap::CommandFactory as _;

use crate::{Cli, Verdict, output};

/// Print a script that completes this command in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  resident completions bash > ~/.local/share/bash-completion/completions/resident
  resident completions fish > ~/.config/fish/completions/resident.fish")]
pub struct Args {
    /// The shell that will run the script
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> Verdict {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "resident", &mut script);
    output::result(String::from_utf8_lossy(&script).trim_end());
    Ok(true)
}
