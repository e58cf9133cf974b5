//! The Go installation to compile against, downloaded if the machine has none of the right release.

use gust_fetch::PINNED;
use gust_load::{Environment, GO_MINOR_VERSION, Toolchain};

use crate::report::to_stderr;
use crate::{Failure, Result};

pub fn find() -> Result<Toolchain> {
    let environment = Environment::of_process();
    if let Some(installed) = Toolchain::installed(&environment)? {
        return Ok(installed);
    }
    let failure = |cause: &str| {
        Failure::new(format!(
            "gust: {cause}\nInstall Go 1.{GO_MINOR_VERSION}, and put its go command on PATH or set GOROOT."
        ))
    };
    let data = environment.base_directory("XDG_DATA_HOME", ".local/share");
    let goroot = data
        .ok_or_else(|| failure("there is no home directory to download Go to"))?
        .join("gust")
        .join(PINNED.version);
    if !goroot.exists() {
        to_stderr(&format!("gust: downloading {} (linux/amd64)\n", PINNED.version));
        let installed = PINNED.install(environment.get_or("GOPROXY", "direct"), &goroot);
        installed.map_err(|error| failure(&format!("downloading {}: {error:#}", PINNED.version)))?;
    }
    Toolchain::at(&goroot, &environment)
        .ok_or_else(|| failure(&format!("{} is damaged; remove it", goroot.display())))
}
