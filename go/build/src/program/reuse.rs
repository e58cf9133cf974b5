//! Avoids linking a program that has been linked before.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use gust_base::Diagnostic;
use gust_cache::{Key, KeyHasher, Stamp};
use gust_load::PackageIndex;

use crate::{Build, LinkOptions};

impl Build {
    pub(crate) fn program_key(
        &self,
        main: PackageIndex,
        options: &LinkOptions,
    ) -> Result<Key, Vec<Diagnostic>> {
        let mut hasher = KeyHasher::new("program");
        self.graph.program(main).iter().for_each(|&index| _ = hasher.add(self[index].keys().bodies));
        Ok(hasher.add_debug(self.linked_strings(main, options)?).add_debug(options).finish())
    }

    pub(crate) fn link(
        &'static self,
        main: PackageIndex,
        options: &LinkOptions,
        output: &Path,
    ) -> Result<(), Vec<Diagnostic>> {
        let link = || self.link_afresh(main, options, output);
        let Some(store) = &self.options.cache else { return link() };
        let program = self.program_key(main, options)?;
        if options.is_temporary {
            if self.cached(program).is_none_or(|executable| write_executable(output, executable).is_err()) {
                link()?;
                fs::read(output).into_iter().for_each(|executable| store.put(program, &executable));
            }
            return Ok(());
        }
        let stamp = || {
            let file = fs::metadata(output).ok().filter(fs::Metadata::is_file)?;
            Some(KeyHasher::new("output").add(program).add(Stamp::of(&file)).finish())
        };
        let store = store.local();
        let is_current = !self.options.rebuild && stamp().and_then(|stamp| store.get(stamp)).is_some();
        // `make` goes by the output's time, so that is renewed even if the contents stand.
        let touch = || fs::File::open(output)?.set_modified(std::time::SystemTime::now());
        if !is_current || touch().is_err() {
            link()?;
        }
        stamp().into_iter().for_each(|stamp| store.put(stamp, &[]));
        Ok(())
    }
}

fn write_executable(path: &Path, contents: &[u8]) -> io::Result<()> {
    OpenOptions::new().write(true).create_new(true).mode(0o777).open(path)?.write_all(contents)
}
