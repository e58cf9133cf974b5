//! `gust completion`: scripts for shells, made from the tables of commands and flags.

use super::{COMMANDS, Command, Invocation, PASSED_TO_GO};
use crate::Result;
use crate::flags::Flag;
use crate::report::to_stdout;

/// Lets zsh run the script for bash. That needs its own completion system, which it does not start by itself.
const ZSH_PRELUDE: &str = "(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }\n\
                           autoload -U +X bashcompinit && bashcompinit\n";

pub fn completion(invocation: &Invocation<'_>) -> Result {
    to_stdout(match invocation.arguments {
        [shell] if shell == "bash" => bash(),
        [shell] if shell == "zsh" => format!("{ZSH_PRELUDE}{}", bash()),
        [shell] if shell == "fish" => fish(),
        _ => return Err(invocation.usage("")),
    });
    Ok(())
}

fn command_names() -> String {
    COMMANDS.iter().map(|command| command.name).chain(PASSED_TO_GO).collect::<Vec<_>>().join(" ")
}

fn documented_flags(command: &Command) -> impl Iterator<Item = &Flag> {
    command.flags.iter().copied().flatten().filter(|flag| !flag.help.is_empty())
}

fn bash() -> String {
    let case = |command: &Command| {
        let flags: Vec<_> = documented_flags(command).map(|flag| format!("-{}", flag.name)).collect();
        format!("\t*:{}:-*) words='{}' ;;\n", command.name, flags.join(" "))
    };
    format!(
        "_gust() {{\n\tlocal word=${{COMP_WORDS[COMP_CWORD]}} words=\n\tcase $COMP_CWORD:${{COMP_WORDS[1]}}:$word in\n\
         \t1:* | 2:help:*) words='{}' ;;\n{}\tesac\n\tCOMPREPLY=($(compgen -W \"$words\" -- \"$word\"))\n}}\n\
         complete -o default -F _gust gust\n",
        command_names(),
        COMMANDS.iter().map(case).collect::<String>()
    )
}

fn fish() -> String {
    let mut script = format!(
        "complete -c gust -f -n '__fish_use_subcommand; or __fish_seen_subcommand_from help' -a '{}'\n",
        command_names()
    );
    for command in COMMANDS {
        for flag in documented_flags(command) {
            let (value, help) = (flag.value.map_or("", |_| " -r"), flag.help.replace('\'', "\\'"));
            script += &format!(
                "complete -c gust -n '__fish_seen_subcommand_from {}' -o {}{value} -d '{help}'\n",
                command.name, flag.name
            );
        }
    }
    script
}
