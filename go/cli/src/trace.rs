//! `-debug-trace`: a timeline in the Trace Event format, which Perfetto opens.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Instant;

use gust_build::Span;

/// Writes `spans`, with times counted from `start`.
pub fn write(path: &Path, start: Instant, spans: impl IntoIterator<Item = Span>) -> std::io::Result<()> {
    let mut out = BufWriter::new(std::fs::File::create(path)?);
    write!(out, r#"[{{"name":"process_name","ph":"M","pid":1,"args":{{"name":"gust"}}}}"#)?;
    for span in spans {
        let (from, duration) =
            (span.start.duration_since(start).as_secs_f64() * 1e6, span.duration.as_secs_f64() * 1e6);
        write!(
            out,
            ",\n{{\"name\":\"{}\",\"ph\":\"X\",\"pid\":1,\"tid\":{},\"ts\":{from:.3},\"dur\":{duration:.3}}}",
            span.name, span.thread
        )?;
    }
    writeln!(out, "]")?;
    out.flush()
}
