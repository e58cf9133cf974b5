//! Has the system linker make the C half of a program.

use std::path::Path;

use gust_base::{FileId, Name};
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
    /// `-r`.
    pub run_path: Option<String>,
    /// `-linkmode=external`.
    pub is_forced: bool,
    /// `-buildmode=pie`.
    pub position_independent: bool,
}

/// Links the objects of `jobs`, the `.syso` files `objects` and the bridge, unless the cache has that.
/// Without any job there is no C library either, unless the bridge names it.
pub fn link_host(
    tools: &Tools,
    jobs: &[&'static Job],
    objects: &[FileId],
    bridge: Bridge,
    options: &HostOptions,
) -> Outcome<HostFile> {
    let assembly = bridge.assembly(options.position_independent)?;
    let mut hasher = KeyHasher::new("host");
    hasher.add(tools.key).add(&assembly).add_debug((options, &bridge.libraries));
    jobs.iter().for_each(|job| _ = hasher.add(job.key()));
    objects.iter().for_each(|object| _ = hasher.add(Key::of(&object.source().text)));
    let key = hasher.finish();

    // Other packages name libraries, which may have changed since.
    let is_cacheable = jobs.iter().all(|job| job.package.std) && !options.is_forced;
    let bytes = match is_cacheable.then(|| tools.cached(key, OUTPUT)).flatten() {
        Some(bytes) => bytes,
        None => {
            let bytes = link(tools, jobs, objects, &assembly, &bridge.libraries, options)?;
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
    libraries: &[Name],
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
    command.args(layout_flags(&flags, !jobs.is_empty(), options)).args(flags);
    command.args(options.run_path.iter().flat_map(|path| ["-Xlinker", "-rpath", "-Xlinker", path]));
    // Go code may ask for a library only so that `dlsym` finds its symbols.
    command.args(libraries.first().map(|_| "-Wl,--no-as-needed"));
    command.args(libraries.iter().map(|name| match name.as_str().contains('/') {
        true => name.to_string(),
        false => format!("-l:{name}"),
    }));
    let printed = run(&mut command).map_err(|problem| format!("the system linker failed:\n{problem}"))?;
    eprint!("{}", printed.warnings);
    work.read(OUTPUT)
}

/// The flags that give the host the kind and the place that Gust's linker expects, given the user's.
fn layout_flags(given: &[&String], has_c_library: bool, options: &HostOptions) -> Vec<String> {
    let has = |names: &[&str]| given.iter().any(|flag| names.contains(&flag.as_str()));
    let (is_static, is_static_pie) = (has(&["-static", "--static"]), has(&["-static-pie", "--static-pie"]));
    let base = if has(&["-fuse-ld=lld", "-fuse-ld=mold"]) { "--image-base" } else { "-Ttext-segment" };
    let mut flags = vec![format!("-Wl,{base}={HOST_ADDRESS:#x},--build-id=none")];
    flags.push(match is_static_pie {
        // The C library takes this symbol for the distance by which the program has been moved.
        true => format!("-Wl,--defsym=__ehdr_start=__executable_start-{HOST_ADDRESS:#x}"),
        false if options.position_independent && !is_static => "-pie".into(),
        false => "-no-pie".into(),
    });
    let start_up: &[&str] = match has_c_library {
        false => &["-nostdlib", "-Wl,-e,0"],
        true if is_static || is_static_pie => &["-pthread"],
        true => &["-pthread", "-rdynamic"],
    };
    flags.extend(start_up.iter().map(|&flag| flag.into()));
    flags
}
