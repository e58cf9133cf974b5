//! Judges conversions with the real LiteRT interpreter, against TensorFlow and ONNX Runtime.

use std::path::Path;
use std::process::Command;

const EXECUTABLE: &str = env!("CARGO_BIN_EXE_gust-ml");

/// The scripts share one environment and one folder of models, so they run in turn.
#[test]
fn litert_agrees_with_the_source_frameworks() {
    let scripts: [&[&str]; 7] = [
        &["zoo.py", "small"],
        &["commands.py"],
        &["onnx_nodes.py"],
        &["integers.py"],
        &["random_onnx.py", "40"],
        &["random_programs.py", "200"],
        &["random_tensorflow.py", "30"],
    ];
    for script in scripts {
        let mut judge = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("judge/run"));
        judge.arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join("ml")).arg("requirements.txt").args(script);
        let output = judge.env("GUST_ML", EXECUTABLE).output().unwrap();
        let [out, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(output.status.success(), "{script:?}\n{out}\n{errors}");
    }
}

#[test]
fn the_documented_ops_are_current() {
    let listed = Command::new(EXECUTABLE).arg("ops").output().unwrap().stdout;
    assert!(listed == include_bytes!("../../../docs/ml-ops.md"), "run `gust-ml ops > docs/ml-ops.md`");
}
