//! Downloads a Go toolchain through a module proxy, for a machine that has none of the right release.
//!
//! Toolchains are published as versions of the module `golang.org/toolchain`. The archive is checked
//! against a pinned hash before anything is unpacked, and the installation appears by one rename.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};
use zip::ZipArchive;

/// Go's own limit on a module, both packed and unpacked.
const MAX_SIZE: u64 = 500 << 20;

/// Where the Go project serves toolchains itself, which is what `direct` means for them.
const ORIGIN: &str = "https://go.dev/dl/mod";

/// A release of Go, and the hash that `go.sum` would hold for its toolchain.
#[derive(Clone, Copy, Debug)]
pub struct Release<'a> {
    pub version: &'a str,
    pub sum: &'a str,
}

/// The release that Gust installs.
pub const PINNED: Release<'static> =
    Release { version: "go1.26.8", sum: "h1:ZOmGe1OnfREDMIdb1Qi4G9JSuDPBLGExZMQ4nis1RXM=" };

impl Release<'_> {
    fn module_version(self) -> String {
        format!("v0.0.1-{}.linux-amd64", self.version)
    }

    /// Installs the release as the directory `goroot`, from the first of the `GOPROXY` list that has it.
    pub fn install(self, proxies: &str, goroot: &Path) -> Result<()> {
        let parent = goroot.parent().context("the destination has no parent")?;
        let work = fs::create_dir_all(parent)
            .and_then(|()| tempfile::tempdir_in(parent))
            .with_context(|| parent.display().to_string())?;
        let mut archive =
            ZipArchive::new(self.download(proxies, work.path())?).context("reading the archive")?;
        let sum = module_sum(&mut archive).context("reading the archive")?;
        ensure!(sum == self.sum, "checksum mismatch\n\tdownloaded: {sum}\n\texpected:   {}", self.sum);
        let unpacked = work.path().join("go");
        unpack(&mut archive, &format!("golang.org/toolchain@{}/", self.module_version()), &unpacked)
            .context("unpacking")?;
        // Another process may have been quicker.
        fs::rename(unpacked, goroot)
            .or_else(|error| if goroot.join("VERSION").exists() { Ok(()) } else { Err(error.into()) })
    }

    /// After a proxy, `,` moves on only if it lacks the file, and `|` after any error.
    fn download(self, proxies: &str, work: &Path) -> Result<File> {
        let mut failure = anyhow!("GOPROXY lists no proxy");
        for entry in proxies.split_inclusive([',', '|']) {
            let base = match entry.trim_end_matches([',', '|']).trim() {
                "" => continue,
                "off" => bail!("downloads are disabled by GOPROXY=off"),
                "direct" => ORIGIN,
                base => base.trim_end_matches('/'),
            };
            let url = format!("{base}/golang.org/toolchain/@v/{}.zip", self.module_version());
            let error = match fetch(&url, work) {
                Ok(file) => return Ok(file),
                Err(error) => error,
            };
            let is_absent = matches!(error.downcast_ref(), Some(ureq::Error::StatusCode(404 | 410)))
                || error
                    .downcast_ref::<io::Error>()
                    .is_some_and(|error| error.kind() == io::ErrorKind::NotFound);
            // A proxy's address may hold a password.
            failure = error.context(format!("reading from {}", base.rsplit('@').next().unwrap_or(base)));
            if !is_absent && !entry.ends_with('|') {
                break;
            }
        }
        Err(failure)
    }
}

fn fetch(url: &str, work: &Path) -> Result<File> {
    if let Some(path) = url.strip_prefix("file://") {
        return Ok(File::open(path)?);
    }
    // The other provider is a large C library. Trust comes from the pinned hash, and nothing is secret.
    #[allow(deprecated)]
    let provider = rustls::crypto::ring::default_provider();
    let tls = ureq::tls::TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider.into())
        .root_certs(ureq::tls::RootCerts::PlatformVerifier)
        .build();
    let patience = Some(Duration::from_secs(120));
    let config = ureq::Agent::config_builder()
        .tls_config(tls)
        .timeout_connect(patience)
        .timeout_recv_response(patience);
    let url = if url.contains("://") { url.into() } else { format!("https://{url}") };
    let body = config.build().new_agent().get(url).call()?.into_body();
    let style = ProgressStyle::with_template("[{bar:30}] {bytes}/{total_bytes}")?.progress_chars("=> ");
    let bar = ProgressBar::new(body.content_length().unwrap_or(0)).with_style(style);
    let mut file = tempfile::tempfile_in(work)?;
    let copied = io::copy(&mut bar.wrap_read(body.into_with_config().limit(MAX_SIZE).reader()), &mut file);
    bar.finish_and_clear();
    Ok(copied.map(|_| file)?)
}

/// The `h1:` hash: SHA-256 of a sorted list of the files' own SHA-256 hashes and names.
fn module_sum(archive: &mut ZipArchive<File>) -> Result<String> {
    let mut lines = Vec::new();
    let (mut contents, mut budget) = (Vec::new(), MAX_SIZE);
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        contents.clear();
        budget -= (&mut entry).take(budget).read_to_end(&mut contents)? as u64;
        ensure!(budget > 0, "it holds more than {MAX_SIZE} bytes");
        let hash: String = Sha256::digest(&contents).iter().map(|byte| format!("{byte:02x}")).collect();
        lines.push((entry.name_raw().to_vec(), hash));
    }
    lines.sort();
    let list: Vec<u8> =
        lines.iter().flat_map(|(name, hash)| [hash.as_bytes(), b"  ", name, b"\n"].concat()).collect();
    Ok(format!("h1:{}", base64::engine::general_purpose::STANDARD.encode(Sha256::digest(list))))
}

/// A module's archive has no permissions and cannot hold other modules, so both are put back here.
fn unpack(archive: &mut ZipArchive<File>, prefix: &str, root: &Path) -> Result<()> {
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let name = entry.enclosed_name().context("a path leaves the archive")?;
        let relative = name.strip_prefix(prefix)?;
        let mut path = root.join(relative);
        if path.ends_with("_go.mod") {
            path.set_file_name("go.mod");
        }
        fs::create_dir_all(path.parent().unwrap_or(root))?;
        let is_program = relative.starts_with("bin") || relative.starts_with("pkg/tool");
        let mut file = File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(if is_program { 0o777 } else { 0o666 })
            .open(path)?;
        io::copy(&mut entry, &mut file)?;
        file.flush()?;
    }
    Ok(())
}
