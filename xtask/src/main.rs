//! The `cargo xtask` command.

fn main() -> anyhow::Result<()> {
    xtask::run(std::env::args_os())
}
