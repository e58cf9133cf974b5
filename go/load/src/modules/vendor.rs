//! A `vendor` directory and its `modules.txt`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gust_base::{HashMap, HashSet};

use super::modfile::{Versioned, replacement, versioned};
use crate::Module;

pub(super) struct Vendor {
    pub dir: PathBuf,
    pub providers: HashMap<String, Arc<Module>>,
    /// The modules that the main modules required directly when the directory was made.
    pub explicit: HashSet<Versioned>,
    pub replacements: HashMap<Versioned, Versioned>,
}

impl Vendor {
    pub fn parse(dir: &Path, text: &str) -> Self {
        let mut vendor = Self {
            dir: dir.into(),
            providers: HashMap::default(),
            explicit: HashSet::default(),
            replacements: HashMap::default(),
        };
        let mut current = Arc::new(Module::default());
        for line in text.lines() {
            if let Some(annotations) = line.strip_prefix("## ") {
                for annotation in annotations.split(';').map(str::trim) {
                    if annotation == "explicit" {
                        vendor.explicit.insert((current.path.clone(), current.version.clone()));
                    } else if let Some(version) = annotation.strip_prefix("go ") {
                        Arc::make_mut(&mut current).go_version = Some(version.into());
                    }
                }
            } else if let Some(heading) = line.strip_prefix("# ") {
                let words: Vec<_> = heading.split_whitespace().collect();
                let replaced = replacement(&words);
                vendor.replacements.extend(replaced.clone());
                let (from, replacement) = replaced.unzip();
                let (path, version) = from.or_else(|| versioned(&words)).unwrap_or_default();
                current = Arc::new(Module {
                    dir: dir.join(&path),
                    path,
                    version,
                    replacement,
                    ..Module::default()
                });
            } else if !line.trim().is_empty() {
                vendor.providers.insert(line.trim().into(), current.clone());
            }
        }
        vendor
    }
}
