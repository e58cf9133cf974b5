//! `gust help`.

use super::{COMMANDS, Invocation, PASSED_TO_GO, pass_to_go};
use crate::Result;
use crate::flags::Flag;
use crate::report::to_stdout;

pub fn overview() -> String {
    let commands: String =
        COMMANDS.iter().map(|command| format!("\t{:12}{}\n", command.name, command.summary)).collect();
    format!(
        "Gust is a fast replacement for the go command.\n\nUsage:\n\n\tgust <command> [arguments]\n\n\
         The commands are:\n\n{commands}\nThese are passed to go: {}.\n\n\
         Use \"gust help <command>\" for a command's flags, or for any of go's help topics.\n",
        PASSED_TO_GO.join(", ")
    )
}

pub fn help(invocation: &Invocation<'_>) -> Result {
    let Some(topic) = invocation.arguments.first() else {
        to_stdout(overview());
        return Ok(());
    };
    let Some(command) = COMMANDS.iter().find(|command| command.name == topic) else {
        return pass_to_go("help", invocation.raw_arguments);
    };
    let mut text =
        format!("usage: gust {} {}\n\nUse it to {}.\n", command.name, command.arguments, command.summary);
    text += &describe("Flags", &command.flags.concat());
    for (flag, table) in crate::tool_flags::TOOLS {
        if command.flags.concat().iter().any(|known| known.name == &flag[1..]) {
            text += &describe(&format!("In {flag}"), table);
        }
    }
    to_stdout(text);
    Ok(())
}

fn describe(heading: &str, flags: &[Flag]) -> String {
    let line = |flag: &Flag| {
        format!("\t{:29} {}\n", format!("-{} {}", flag.name, flag.value.unwrap_or_default()), flag.help)
    };
    let lines: String = flags.iter().filter(|flag| !flag.help.is_empty()).map(line).collect();
    if lines.is_empty() { lines } else { format!("\n{heading}:\n\n{lines}") }
}
