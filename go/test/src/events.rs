//! The event stream of `gust test -json`.
//!
//! Under `-test.v=test2json` the `testing` package starts each of its own lines with a marker byte, so
//! that a test's output cannot be mistaken for them.

use std::time::Instant;

use serde::Serialize;

const MARKER: u8 = 0x16;

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    time: String,
    action: String,
    package: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    test: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    elapsed: Option<serde_json::Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    failed_build: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    key: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    value: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    path: String,
}

/// Converts the output of one package's test into lines of JSON.
pub struct Events {
    package: String,
    start: Instant,
    /// The test to which output belongs.
    test: String,
    /// A test's verdict, held back because the output that follows it is still that test's.
    verdict: Option<Event>,
    /// The start of a line whose end has not come.
    partial: Vec<u8>,
    json: Vec<u8>,
}

impl Events {
    /// Starts the stream of a package.
    pub fn new(package: &str) -> Self {
        let mut events = Self {
            package: package.into(),
            start: Instant::now(),
            test: String::new(),
            verdict: None,
            partial: Vec::new(),
            json: Vec::new(),
        };
        events.emit(events.event("start"));
        events
    }

    /// Takes more output, and returns the events that are complete.
    pub fn convert(&mut self, output: &[u8]) -> Vec<u8> {
        for &byte in output {
            if byte == MARKER {
                self.end_line();
            }
            self.partial.push(byte);
            if byte == b'\n' {
                self.end_line();
            }
        }
        std::mem::take(&mut self.json)
    }

    /// Ends the stream with `pass`, `fail` or `skip`. `failed_build` names the package that did not compile.
    pub fn finish(mut self, action: &str, failed_build: &str) -> Vec<u8> {
        self.end_line();
        self.switch_to("");
        let elapsed = seconds(self.start.elapsed().as_millis() as f64 / 1000.0);
        self.emit(Event { elapsed, failed_build: failed_build.into(), ..self.event(action) });
        self.json
    }

    fn event(&self, action: &str) -> Event {
        Event {
            action: action.into(),
            package: self.package.clone(),
            test: self.test.clone(),
            ..Event::default()
        }
    }

    fn emit(&mut self, event: Event) {
        let time = chrono::Local::now().to_rfc3339_opts(chrono::SecondsFormat::Nanos, true);
        serde_json::to_writer(&mut self.json, &Event { time, ..event }).expect("an event is plain data");
        self.json.push(b'\n');
    }

    fn output(&mut self, text: &str) {
        self.emit(Event { output: Some(text.into()), ..self.event("output") });
    }

    fn switch_to(&mut self, test: &str) {
        if let Some(verdict) = self.verdict.take() {
            self.emit(verdict);
        }
        self.test = test.into();
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.partial);
        match line.split_first() {
            None => {}
            Some((&MARKER, framing)) => self.framing_line(&String::from_utf8_lossy(framing)),
            Some(_) => self.output(&String::from_utf8_lossy(&line)),
        }
    }

    fn framing_line(&mut self, line: &str) {
        let text = line.trim();
        if let Some(update) = text.strip_prefix("=== ") {
            let (verb, subject) = update.split_once(' ').unwrap_or((update, ""));
            return self.update(&verb.to_lowercase(), subject.trim(), line);
        }
        if let Some((verb, subject)) = text.strip_prefix("--- ").and_then(|report| report.split_once(": ")) {
            let (test, time) = subject.split_once(" (").unwrap_or((subject, ""));
            self.switch_to(test);
            let elapsed = time.strip_suffix("s)").and_then(|time| seconds(time.parse().ok()?));
            self.verdict = Some(Event { elapsed, ..self.event(&verb.to_lowercase()) });
        } else if matches!(text, "PASS" | "FAIL") || text.starts_with("FAIL\t") {
            self.switch_to("");
        }
        self.output(line);
    }

    fn update(&mut self, action: &str, subject: &str, line: &str) {
        let has_details = matches!(action, "attr" | "artifacts");
        let (test, details) = subject.split_once(' ').filter(|_| has_details).unwrap_or((subject, ""));
        self.switch_to(test);
        let (key, value) = details.split_once(' ').unwrap_or((details, ""));
        let event = match action {
            "name" => return,
            "pause" => {
                self.output(line);
                return self.emit(self.event(action));
            }
            "attr" => Event { key: key.into(), value: value.into(), ..self.event(action) },
            _ => Event { path: details.into(), ..self.event(action) },
        };
        self.emit(event);
        self.output(line);
    }
}

/// Go writes a whole number without a fraction.
fn seconds(value: f64) -> Option<serde_json::Number> {
    if value.fract() == 0.0 { Some((value as u64).into()) } else { serde_json::Number::from_f64(value) }
}

/// The events that carry the errors of a package that failed to load or compile.
pub fn build_failure_events(package: &str, report: &str) -> String {
    let start = format!("{{\"ImportPath\":{},\"Action\":", serde_json::Value::from(package));
    let output =
        |line: &str| format!("{start}\"build-output\",\"Output\":{}}}\n", serde_json::Value::from(line));
    report.split_inclusive('\n').map(output).chain([format!("{start}\"build-fail\"}}\n")]).collect()
}

#[cfg(test)]
mod tests {
    use super::Events;

    #[test]
    fn output_goes_to_the_running_test_and_cannot_forge_a_verdict() {
        let mut events = Events::new("p");
        let input =
            "\x16=== RUN   TestA\n--- FAIL: TestA (0.00s)\nno newline\x16--- PASS: TestA (1.50s)\n\x16PASS\n";
        let mut json: Vec<u8> = input.as_bytes().chunks(3).flat_map(|chunk| events.convert(chunk)).collect();
        json.extend(events.finish("pass", ""));
        let summary = |line: &str| {
            let event: serde_json::Value = serde_json::from_str(line).unwrap();
            ["Action", "Test", "Output"]
                .map(|field| event[field].as_str().unwrap_or_default().trim())
                .join("|")
        };
        let expected = [
            "start||",
            "run|TestA|",
            "output|TestA|=== RUN   TestA",
            "output|TestA|--- FAIL: TestA (0.00s)",
            "output|TestA|no newline",
            "output|TestA|--- PASS: TestA (1.50s)",
            "pass|TestA|",
            "output||PASS",
            "pass||",
        ];
        assert_eq!(str::from_utf8(&json).unwrap().lines().map(summary).collect::<Vec<_>>(), expected);
    }
}
