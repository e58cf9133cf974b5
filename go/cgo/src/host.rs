//! Has the system linker make the C half of a program.

use std::path::Path;

use gust_base::FileId;
use gust_cache::{Key, KeyHasher};
use gust_link::{Bridge, HOST_ADDRESS, HostFile};

use crate::directives::Stage;
use crate::package::stage_of;
use crate::tools::{self, Work, run};
use crate::{Job, Outcome, Tools};

const OUTPUT: &str = "host";

/// The user's wishes about the system linker.
#[derive(Clone, Debug, Default)]
pub struct HostOptions {
    /// `-extld`.
    pub linker: Option<String>,
    /// `-extldflags`.
    pub flags: Vec<String>,
    /// `-linkmode=external`.
    pub is_forced: bool,
    /// `-buildmode=pie`.
    pub position_independent: bool,
}

/// Links the objects of `jobs`, the `.syso` files `objects` and the bridge, unless the cache has that.
/// Without any job there is no C library either.
pub fn link_host(
    tools: &Tools,
    jobs: &[&'static Job],
    objects: &[FileId],
    bridge: Bridge,
    options: &HostOptions,
) -> Outcome<HostFile> {
    let assembly = bridge.assembly(options.position_independent)?;
    let mut hasher = KeyHasher::new("host");
    hasher.add(tools.key).add(&assembly).add_debug(options);
    jobs.iter().for_each(|job| _ = hasher.add(job.key()));
    objects.iter().for_each(|object| _ = hasher.add(Key::of(&object.source().text)));
    let key = hasher.finish();

    // Other packages name libraries, which may have changed since.
    let is_cacheable = jobs.iter().all(|job| job.package.std) && !options.is_forced;
    let bytes = match is_cacheable.then(|| tools.cached(key, OUTPUT)).flatten() {
        Some(bytes) => bytes,
        None => {
            let bytes = link(tools, jobs, objects, &assembly, options)?;
            if is_cacheable {
                tools.remember(key, OUTPUT, &bytes);
            }
            bytes
        }
    };
    Ok(HostFile { bridge, bytes, starts_program: !jobs.is_empty() })
}

fn link(
    tools: &Tools,
    jobs: &[&'static Job],
    objects: &[FileId],
    assembly: &str,
    options: &HostOptions,
) -> Outcome<Vec<u8>> {
    let compiled = jobs.iter().map(|job| job.compiled()).collect::<Outcome<Vec<_>>>()?;
    let is_cxx = |file: &FileId| stage_of(Path::new(file.source().path.as_str())) == Stage::Cxx;
    let mut command = match &options.linker {
        Some(linker) => tools::command(linker),
        None if jobs.iter().flat_map(|job| &job.package.c_files).any(is_cxx) => tools.command("CXX", "g++"),
        None => tools.command("CC", "gcc"),
    }?;
    let work = Work::new()?;
    work.write("bridge.s", assembly.as_bytes())?;
    // Assembled apart, so that the flags of the link add nothing to it.
    run(tools.command("CC", "gcc")?.current_dir(work.0.path()).args(["-m64", "-c", "bridge.s"]))?;
    command.args(["-m64", "-o"]).arg(work.path(OUTPUT)).arg(work.path("bridge.o"));
    let own = compiled.iter().flat_map(|compiled| &compiled.objects).map(Vec::as_slice);
    for (index, object) in own.chain(objects.iter().map(|file| &*file.source().text)).enumerate() {
        command.arg(work.write(&format!("{index:06}.o"), object)?);
    }

    // Go links the C of its own library itself, and so ignores `-extldflags` for it.
    let is_external = options.is_forced || jobs.iter().any(|job| !job.package.std);
    let user_flags = options.flags.iter().filter(|_| is_external);
    let flags: Vec<_> =
        compiled.iter().flat_map(|compiled| &compiled.linker_flags).chain(user_flags).collect();
    let is_static = flags.iter().any(|flag| matches!(flag.as_str(), "-static" | "--static"));
    command.arg(if options.position_independent { "-pie" } else { "-no-pie" });
    if jobs.is_empty() {
        command.args(["-nostdlib", "-Wl,-e,0"]);
    } else {
        command.arg("-pthread").args((!is_static).then_some("-rdynamic"));
    }
    let has_image_base = flags.iter().any(|flag| matches!(flag.as_str(), "-fuse-ld=lld" | "-fuse-ld=mold"));
    let base = if has_image_base { "--image-base" } else { "-Ttext-segment" };
    command.arg(format!("-Wl,{base}={HOST_ADDRESS:#x},--build-id=none")).args(flags);
    let printed = run(&mut command).map_err(|problem| format!("the system linker failed:\n{problem}"))?;
    eprint!("{}", printed.warnings);
    work.read(OUTPUT)
}
