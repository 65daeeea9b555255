//! Every command with its arguments, from its help.

use crate::support::*;

pub fn observe() -> Value {
    let world = World::new();
    let mut commands = json!({ "lanemux": describe(&world, &[]) });
    for name in world.commands_and_subcommands() {
        commands[&name] = describe(&world, &name.split(' ').collect::<Vec<_>>());
    }
    commands
}

/// Gives the positional arguments in their order, and then the flags and the possible values sorted.
fn describe(world: &World, command: &[&str]) -> Value {
    let mut positionals = Vec::new();
    let mut others = Vec::new();
    for argument in world.arguments(command) {
        let name = argument.name;
        if let Some(short) = argument.short {
            others.push(format!("{short} is {name}"));
        }
        for value in argument.possible_values {
            others.push(format!("{name}={value}"));
        }
        if !name.starts_with('-') {
            positionals.push(name);
        } else if argument.takes_value {
            others.push(format!("{name} VALUE"));
        } else {
            others.push(name);
        }
    }
    others.sort();
    json!([positionals, others].concat())
}
