//! Matches the methods of types in interfaces with the calls and look-ups that can reach them.

use gust_base::{HashMap, HashSet, Name};
use gust_object::{Method, MethodKey};

/// How a method can be reached.
#[derive(Clone, Copy)]
pub(crate) enum Use {
    Call,
    Reflection,
}

/// Told of each method as it becomes reachable.
type Keep<'a> = &'a mut dyn FnMut(&Method, Use);

#[derive(Default)]
pub(crate) struct Methods {
    called: HashSet<MethodKey>,
    looked_up: HashSet<Name>,
    all_looked_up: bool,
    awaiting_call: HashMap<MethodKey, Vec<&'static Method>>,
    awaiting_look_up: HashMap<Name, Vec<&'static Method>>,
}

impl Methods {
    /// The type with these methods is in an interface.
    pub(crate) fn offer(&mut self, methods: &'static [Method], keep: Keep) {
        for method in methods {
            if method.exported {
                if self.all_looked_up || self.looked_up.contains(&method.key.name) {
                    keep(method, Use::Reflection);
                    continue;
                }
                self.awaiting_look_up.entry(method.key.name).or_default().push(method);
            }
            if self.called.contains(&method.key) {
                keep(method, Use::Call);
            } else {
                self.awaiting_call.entry(method.key).or_default().push(method);
            }
        }
    }

    /// This method is called through an interface.
    pub(crate) fn call(&mut self, key: MethodKey, keep: Keep) {
        if self.called.insert(key) {
            self.awaiting_call.remove(&key).into_iter().flatten().for_each(|method| keep(method, Use::Call));
        }
    }

    /// Reflection looks up this name.
    pub(crate) fn look_up(&mut self, name: Name, keep: Keep) {
        self.looked_up.insert(name);
        let found = self.awaiting_look_up.remove(&name).into_iter().flatten();
        found.for_each(|method| keep(method, Use::Reflection));
    }

    /// Reflection can look up any exported method.
    pub(crate) fn look_up_all(&mut self, keep: Keep) {
        self.all_looked_up = true;
        let found = std::mem::take(&mut self.awaiting_look_up).into_values().flatten();
        found.for_each(|method| keep(method, Use::Reflection));
    }
}
