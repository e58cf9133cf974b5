//! Builds Kubernetes, Istio and MinIO from the modules in `bench/`, uses them, and runs some of their tests.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

use crate::{process, toolchain};

const LIMIT: Duration = Duration::from_secs(3600);

struct Project {
    /// The module's directory in `bench/`, whose `tool` lines name the programs.
    name: &'static str,
    exercise: fn(&Path) -> Result<()>,
    module: &'static str,
    tests: &'static [&'static str],
}

const PROJECTS: [Project; 3] = [
    Project {
        name: "kubernetes",
        exercise: kubernetes,
        module: "k8s.io/kubernetes",
        tests: &[
            "pkg/controller/job",
            "pkg/controller/statefulset",
            "pkg/kubelet/status",
            "pkg/scheduler/framework/plugins/podtopologyspread",
        ],
    },
    Project {
        name: "istio",
        exercise: istio,
        module: "istio.io/istio",
        tests: &["istioctl/pkg/workload", "pkg/config/..."],
    },
    Project {
        name: "minio",
        exercise: minio,
        module: "github.com/minio/minio",
        tests: &["internal/bucket/...", "internal/crypto"],
    },
];

#[derive(clap::Args)]
pub struct Options {
    /// `kubernetes`, `istio` or `minio`; by default all three.
    names: Vec<String>,
    /// Use this executable, which may also be `go`, in place of a fresh release build.
    #[arg(long)]
    gust: Option<PathBuf>,
    /// Only build and use the programs.
    #[arg(long)]
    no_tests: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let gust = toolchain::gust(options.gust.as_deref())?;
    let is_known = |name: &&String| PROJECTS.iter().any(|project| project.name == *name);
    options
        .names
        .iter()
        .find(|name| !is_known(name))
        .map_or(Ok(()), |name| Err(anyhow!("no project is called {name}")))?;
    let mut failures = 0;
    for project in PROJECTS
        .iter()
        .filter(|project| options.names.is_empty() || options.names.contains(&project.name.into()))
    {
        let command = || {
            let mut command = Command::new(&gust);
            command
                .current_dir(toolchain::repository().join("bench").join(project.name))
                .env("CGO_ENABLED", "0");
            command
        };
        let work = tempfile::tempdir()?;
        process::stdout(command().args(["build", "-o"]).arg(work.path()).arg("tool"))?;
        (project.exercise)(work.path()).context(project.name)?;
        println!("{}: its programs work", project.name);
        if !options.no_tests {
            let packages = project.tests.iter().map(|package| format!("{}/{package}", project.module));
            failures += tally(
                project.name,
                &process::run(command().args(["test", "-json", "-vet=off"]).args(packages), LIMIT)?.output,
            );
        }
    }
    ensure!(failures == 0, "{failures} tests or packages failed");
    Ok(())
}

/// Prints the failures and the totals among the events of `test -json`, and returns the number of failures.
fn tally(name: &str, events: &str) -> usize {
    let mut totals = BTreeMap::new();
    let mut failures = 0;
    for event in events.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok()) {
        let [action, package, test] =
            ["Action", "Package", "Test"].map(|field| event[field].as_str().unwrap_or_default());
        if action == "fail" {
            println!("FAIL {package} {test}");
            failures += 1;
        }
        if matches!(action, "pass" | "fail" | "skip") && !test.is_empty() {
            *totals.entry(action.to_owned()).or_insert(0) += 1;
        }
    }
    println!("{name}: tests and subtests: {totals:?}");
    failures + usize::from(totals.is_empty())
}

/// Runs a line whose first word is a program in `work`, and checks that its output has `expected`.
fn expect(work: &Path, line: &str, expected: &str) -> Result<()> {
    let (program, arguments) = line.split_once(' ').unwrap_or((line, ""));
    let mut command = Command::new(work.join(program));
    // Without the user's configuration, the programs know of no cluster.
    command.args(arguments.split(' ')).current_dir(work).env_clear().env("HOME", work);
    let output = process::run(&mut command, LIMIT)?.output;
    ensure!(output.contains(expected), "`{line}` did not print {expected:?}:\n{output}");
    Ok(())
}

fn kubernetes(work: &Path) -> Result<()> {
    std::fs::write(
        work.join("kustomization.yaml"),
        "namePrefix: dev-\nconfigMapGenerator:\n- name: c\n  literals: [a=b]\n",
    )?;
    expect(work, "kubectl version --client", "Kustomize Version: v")?;
    expect(work, "kubectl kustomize .", "name: dev-c-4h2mbtbbt6")?;
    expect(work, "kubectl create deployment web --image=nginx --dry-run=client -o yaml", "- image: nginx")?;
    expect(work, "kube-scheduler --help", "--leader-elect")
}

fn istio(work: &Path) -> Result<()> {
    let service = "apiVersion: networking.istio.io/v1\nkind: VirtualService\nmetadata: {name: web, namespace: default}\n\
                   spec: {hosts: [web], gateways: [absent], http: [{route: [{destination: {host: web}}]}]}\n";
    std::fs::write(work.join("service.yaml"), service)?;
    expect(work, "istioctl manifest generate", "name: istiod")?;
    expect(work, "istioctl analyze --use-kube=false service.yaml", "Referenced gateway not found: \"absent\"")
}

/// Stops the server when the checks end, however they do.
struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn minio(work: &Path) -> Result<()> {
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
    let mut command = Command::new(work.join("minio"));
    command.args(["server", "--address", &address, "data"]).current_dir(work).env_clear().env("HOME", work);
    command.envs([
        ("MINIO_UPDATE", "off"),
        ("MINIO_BROWSER", "off"),
        ("MINIO_ROOT_USER", "tester"),
        ("MINIO_ROOT_PASSWORD", "tester-secret"),
    ]);
    command.env("MINIO_KMS_SECRET_KEY", format!("key:{}=", "A".repeat(43)));
    let _server = Server(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
    let request = |path: &str, arguments: &str| {
        let mut curl = Command::new("curl");
        curl.args("-isS --noproxy * --aws-sigv4 aws:amz:us-east-1:s3 -u tester:tester-secret".split(' '));
        curl.args(["-H", "x-amz-content-sha256:UNSIGNED-PAYLOAD"]).args(arguments.split_whitespace());
        process::stdout(curl.arg(format!("http://{address}/{path}")))
    };
    request("minio/health/cluster", "--fail --retry 60 --retry-delay 1 --retry-all-errors")?;
    request("bucket", "--fail -X PUT -H x-amz-bucket-object-lock-enabled:true")?;
    let protections = "-H x-amz-server-side-encryption:AES256 -H x-amz-object-lock-legal-hold:ON";
    let stored = request(
        "bucket/object",
        &format!(
            "--fail -X PUT {protections} -H content-type:text/plain -H content-md5:8rxbHYaYcNdoj3Gy2HAwvQ== -d plaintext"
        ),
    )?;
    let fetched = request("bucket/object", "--fail")?;
    ensure!(
        fetched.ends_with("\r\n\r\nplaintext") && fetched.contains("AES256"),
        "the object came back as:\n{fetched}"
    );
    let on_disk = std::fs::read(work.join("data/bucket/object/xl.meta"))?;
    ensure!(!String::from_utf8_lossy(&on_disk).contains("plaintext"), "the object is stored unencrypted");
    let version = stored
        .lines()
        .find_map(|line| line.strip_prefix("x-amz-version-id: "))
        .context("the object has no version")?;
    let deletion = request(&format!("bucket/object?versionId={version}"), "-X DELETE")?;
    ensure!(deletion.contains("WORM protected"), "the legal hold did not prevent deletion:\n{deletion}");
    Ok(())
}
