//! Parses the Go files named on standard input, prints their errors, and reports the speed.

use std::time::Instant;

use gust_base::{FileId, Name};
use gust_syntax::{Options, parse_with_errors};

fn main() -> std::io::Result<()> {
    let mut files = Vec::new();
    for path in std::io::stdin().lines() {
        let path = path?;
        files.push(FileId::add(Name::new(&path), std::fs::read(&path)?));
    }
    let options = Options { std: true, runtime: true, ..Options::default() };
    let start = Instant::now();
    for &file in &files {
        parse_with_errors(file, &options).1.iter().for_each(|error| println!("{error}"));
    }
    let megabytes = files.iter().map(|file| file.source().text.len()).sum::<usize>() as f64 / 1e6;
    eprintln!("{megabytes:.1} MB at {:.0} MB/s", megabytes / start.elapsed().as_secs_f64());
    Ok(())
}
