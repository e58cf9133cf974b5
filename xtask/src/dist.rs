//! Packs a release build, with its documentation and licences, into an archive.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::{process, toolchain};

#[derive(clap::Args)]
pub struct Options {
    /// Pack this executable in place of a fresh release build.
    #[arg(long)]
    gust: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    let gust = toolchain::gust(options.gust.as_deref())?;
    let name = concat!("gust-", env!("CARGO_PKG_VERSION"), "-linux-amd64");
    let dist = toolchain::target_directory()?.join("dist");
    std::fs::create_dir_all(&dist)?;
    let work = tempfile::tempdir_in(&dist)?;
    let root = work.path().join(name);
    std::fs::create_dir_all(root.join("bin"))?;
    std::fs::create_dir_all(root.join("completions"))?;
    std::fs::copy(&gust, root.join("bin/gust"))?;
    for shell in ["bash", "zsh", "fish"] {
        let script = process::stdout(Command::new(&gust).args(["completion", shell]))?;
        std::fs::write(root.join(format!("completions/gust.{shell}")), script)?;
    }
    let documents = ["README.md", "ARCHITECTURE.md", "LICENSE-APACHE", "LICENSE-MIT", "docs", "examples"];
    process::stdout(
        Command::new("cp").arg("-R").args(documents).arg(&root).current_dir(toolchain::repository()),
    )?;
    // Without owners and times, the same files always give the same archive.
    let reproducible = ["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mtime=@0"];
    process::stdout(
        Command::new("tar").args(reproducible).args(["-czf", "archive", name]).current_dir(work.path()),
    )?;
    let archive = dist.join(format!("{name}.tar.gz"));
    std::fs::rename(work.path().join("archive"), &archive)?;
    println!("{}", archive.display());
    Ok(())
}
