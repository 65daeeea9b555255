//! The top of `--help`: the commands grouped by their job, which clap cannot do by itself.

use clap::Command;

/// The everyday ones come first. A test checks that every command is here.
const GROUPS: [(&str, &str); 8] = [
    ("Everyday commands", "lane land new send ls top log diff harvest review run"),
    ("When an agent waits for you", "pending allow deny answer"),
    ("Looking into sessions", "show search usage queue inbox events"),
    ("Changing a session", "cancel stop resume retry rm set tag reset fork handoff"),
    ("Taking over an agent", "attach peek keys"),
    ("For editors, agents and other machines", "acp mcp signal guide host relay"),
    ("Setting up", "demo init doctor harnesses trust login service"),
    ("lanemux itself", "hub completions man"),
];

const NAME_COLUMN: usize = 12;
const WIDTH: usize = 100;

pub fn with_grouped_commands(root: Command) -> Command {
    let styles = root.get_styles();
    let (heading_style, name_style) = (*styles.get_header(), *styles.get_literal());
    let mut listing = String::new();
    for (heading, names) in GROUPS {
        listing += &format!("{heading_style}{heading}:{heading_style:#}\n");
        for command in names.split(' ').filter_map(|name| root.find_subcommand(name)) {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            let rows = crate::api::display::width::wrap(&about, WIDTH - NAME_COLUMN - 3);
            let about = rows.join(&format!("\n   {}", " ".repeat(NAME_COLUMN)));
            listing += &format!("  {name_style}{:NAME_COLUMN$}{name_style:#} {about}\n", command.get_name());
        }
        listing.push('\n');
    }
    let options = format!("{heading_style}Options:{heading_style:#}\n{{options}}");
    root.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}{options}{{after-help}}"))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_is_in_one_group() {
        let root = crate::front::cli::Cli::command();
        let mut defined: Vec<_> =
            root.get_subcommands().filter(|one| !one.is_hide_set()).map(Command::get_name).collect();
        let mut grouped: Vec<_> = GROUPS.iter().flat_map(|(_, names)| names.split(' ')).collect();
        defined.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, defined);
    }
}
