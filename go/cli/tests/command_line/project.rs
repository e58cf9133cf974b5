//! A module in a temporary directory, and lines of shell that run there.

/// A directory of files, in which `gust` runs.
pub struct Project(pub tempfile::TempDir);

/// What a command printed on both streams, with its times replaced by `T`, and its exit status.
type Outcome = (String, i32);

impl Project {
    /// Writes a module `m` with the files of `archive`, each of which follows a line `-- path --`.
    pub fn new(archive: &str) -> Self {
        let project = Self(tempfile::Builder::new().prefix("a projéct ").tempdir().unwrap());
        project.write("go.mod", "module m\ngo 1.26\n");
        for file in archive.split("\n-- ").skip(1) {
            let (path, text) = file.split_once(" --\n").unwrap();
            project.write(path, &format!("{text}\n"));
        }
        project
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.0.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.path().join(path).exists()
    }

    /// Runs a line of shell, in which `gust` is the command under test.
    pub fn run(&self, line: &str) -> Outcome {
        let mut shell = crate::common::command("sh");
        shell.args(["-c", &format!("exec 2>&1; {line}")]).current_dir(self.0.path());
        let output = shell.env("GOPROXY", "off").env("CGO_ENABLED", "0").output().unwrap();
        (without_times(&String::from_utf8_lossy(&output.stdout)), output.status.code().unwrap())
    }

    #[track_caller]
    pub fn expect(&self, line: &str, output: &str, status: i32) {
        assert_eq!(self.run(line), (output.into(), status), "{line}");
    }

    #[track_caller]
    pub fn expect_failure(&self, line: &str, part: &str, status: i32) {
        let outcome = self.run(line);
        assert!(outcome.0.contains(part) && outcome.1 == status, "{line}: {outcome:?}");
    }
}

fn without_times(text: &str) -> String {
    let is_time = |word: &str| {
        word.contains('.') && word.strip_suffix('s').is_some_and(|number| number.parse::<f64>().is_ok())
    };
    let separators = ['\t', '\n', '(', ')', ' '];
    let replace = |piece: &str| {
        let word = piece.trim_end_matches(separators);
        if is_time(word) { piece.replacen(word, "T", 1) } else { piece.into() }
    };
    text.split_inclusive(separators).map(replace).collect()
}
