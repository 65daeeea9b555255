use std::io::{self, Write};

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::output;
use crate::base::error::{Context, Result};

/// Print the man page, which has every command
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux man | man -l -
  lanemux man > ~/.local/share/man/man1/lanemux.1")]
pub struct Args {}

impl Args {
    pub fn run(self, root: Command) -> Result<()> {
        output::text(&page(&root).context("write the man page")?)
    }
}

fn page(root: &Command) -> io::Result<String> {
    let man = Man::new(root.clone()).title("LANEMUX");
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    examples(root, &mut page)?;
    page.write_all(b".SH COMMANDS\n")?;
    describe_commands(root, "lanemux", &mut page)?;
    Ok(String::from_utf8_lossy(&page).into())
}

fn describe_commands(parent: &Command, parent_name: &str, page: &mut Vec<u8>) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let name = format!("{parent_name} {}", command.get_name());
        let man = Man::new(command.clone().bin_name(&name).disable_help_flag(true));
        let mut sections = Vec::new();
        man.render_synopsis_section(&mut sections)?;
        man.render_description_section(&mut sections)?;
        man.render_options_section(&mut sections)?;
        examples(command, &mut sections)?;
        // All commands share one page, so each section heading of a command becomes a paragraph break.
        writeln!(page, ".SS \"{name}\"")?;
        for line in String::from_utf8_lossy(&sections).lines() {
            writeln!(page, "{}", if line.starts_with(".SH") { ".PP" } else { line })?;
        }
        describe_commands(command, &name, page)?;
    }
    Ok(())
}

fn examples(command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    Roff::new().control("PP", []).control("nf", []).text([roman(text)]).control("fi", []).to_writer(page)
}
