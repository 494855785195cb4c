//! `gputarget completions`.

use crate::{Command, Result, files};
use clap::{Arg, CommandFactory, builder::PossibleValuesParser};
use clap_complete::Shell;
use gputarget::{Database, Entry};

#[derive(clap::Args)]
pub struct Completions {
    /// The shell that is to load them
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> Result {
        // The command takes many more spellings than these, so only the script lists them.
        let names =
            PossibleValuesParser::new(Database::builtin().entries().map(Entry::name).chain(["native"]));
        let with_names = |it: Arg| if it.get_id() == "target" { it.value_parser(names.clone()) } else { it };
        let mut command = Command::command().mut_subcommands(|command| command.mut_args(with_names));
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "gputarget", &mut script);
        files::print_bytes(&script)
    }
}
