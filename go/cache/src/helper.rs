//! A `GOCACHEPROG` program, through which machines share entries.
//!
//! Requests and responses are JSON on the program's standard input and output. Several requests can be
//! open at once, and one thread hands each response to whoever waits for it. A program that fails after
//! it has started only makes the build slower.

use std::io::{BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use gust_base::HashMap;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::Key;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Response {
    #[serde(rename = "ID")]
    id: u64,
    known_commands: Vec<String>,
    miss: bool,
    disk_path: PathBuf,
}

/// Who waits for each response; `None` once the program has stopped answering.
type Waiting = Mutex<Option<HashMap<u64, Sender<Response>>>>;

/// A running program.
#[derive(Debug)]
pub(crate) struct Helper {
    commands: Vec<String>,
    next_id: AtomicU64,
    waiting: Arc<Waiting>,
    input: Mutex<Option<ChildStdin>>,
    child: Mutex<Child>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Helper {
    /// Starts the program, and waits for it to say what it can do.
    pub(crate) fn start(program: &str, args: &[String]) -> Result<Self, String> {
        let mut command = Command::new(program);
        let started = command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = started.map_err(|error| format!("cannot start GOCACHEPROG {program}: {error}"))?;
        let output = BufReader::new(child.stdout.take().expect("the output is piped"));
        let mut responses =
            serde_json::Deserializer::from_reader(output).into_iter::<Response>().map_while(Result::ok);
        let commands = responses.next().unwrap_or_default().known_commands;
        if commands.is_empty() {
            // It may have ended already.
            _ = child.kill().and_then(|()| child.wait());
            return Err(format!("GOCACHEPROG {program} did not declare the commands that it supports"));
        }
        let waiting: Arc<Waiting> = Arc::new(Mutex::new(Some(HashMap::default())));
        let shared = Arc::clone(&waiting);
        std::thread::spawn(move || {
            for response in responses {
                if let Some(waiter) = lock(&shared).as_mut().and_then(|waiting| waiting.remove(&response.id))
                {
                    _ = waiter.send(response);
                }
            }
            *lock(&shared) = None;
        });
        Ok(Self {
            commands,
            next_id: AtomicU64::new(1),
            waiting,
            input: Mutex::new(child.stdin.take()),
            child: Mutex::new(child),
        })
    }

    /// The file in which the program holds an entry.
    pub(crate) fn get(&self, key: Key) -> Option<PathBuf> {
        let response = self.ask("get", json!({ "ActionID": BASE64_STANDARD.encode(key.0) }), None)?;
        (!response.miss).then_some(response.disk_path)
    }

    /// Hands over an entry, which is not empty.
    pub(crate) fn put(&self, key: Key, entry: &[u8]) {
        let request = json!({
            "ActionID": BASE64_STANDARD.encode(key.0),
            "OutputID": BASE64_STANDARD.encode(Sha256::digest(entry)),
            "BodySize": entry.len(),
        });
        self.ask("put", request, Some(entry));
    }

    /// Lets the program finish its uploads, and waits for it to end.
    pub(crate) fn close(&self) {
        self.ask("close", json!({}), None);
        *lock(&self.input) = None;
        _ = lock(&self.child).wait();
    }

    fn ask(&self, command: &str, mut request: Value, body: Option<&[u8]>) -> Option<Response> {
        self.commands.iter().find(|known| *known == command)?;
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        (request["ID"], request["Command"]) = (id.into(), command.into());
        let mut text = format!("{request}\n");
        if let Some(body) = body {
            text.push('"');
            BASE64_STANDARD.encode_string(body, &mut text);
            text.push_str("\"\n");
        }
        let (sender, receiver) = mpsc::channel();
        lock(&self.waiting).as_mut()?.insert(id, sender);
        lock(&self.input).as_mut()?.write_all(text.as_bytes()).ok()?;
        receiver.recv().ok()
    }
}
