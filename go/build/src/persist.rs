//! Reads and writes each package's pack.
//!
//! A pack is found by the package's interface, so it outlasts edits of function bodies. Everything in
//! it lists its premises, and is ignored if one has failed. Writing a pack keeps what still holds.

use std::sync::PoisonError;
use std::sync::atomic::Ordering;

use gust_base::HashMap;
use gust_cache::pack::{Reader, Writer};
use gust_cache::wire::{Input, Output};
use gust_cache::{Key, KeyHasher, wire};
use gust_load::PackageIndex;
use gust_object::{Blob, Sym};
use rayon::prelude::*;

use crate::compile::{Analysis, Inlinable};
use crate::keys::Premise;
use crate::linkage::{Definition, Facts};
use crate::recipe::Premises;
use crate::unit::Unit;
use crate::{Build, Phase};

/// A unit's record in a pack: three sections, each empty if that part has not been made.
#[derive(Clone, Copy)]
pub(crate) struct Stored(Reader);

impl Stored {
    /// Whether the function can be inlined, if that is known.
    pub fn inlinable(self) -> Option<Option<Inlinable>> {
        self.part(0)?.get()
    }

    pub fn analysis(self) -> Option<Analysis> {
        self.analysis_part()?.get()
    }

    pub fn analysis_part(self) -> Option<Reader> {
        self.part(1)
    }

    pub fn blob(self) -> Option<Box<Blob>> {
        self.part(2)?.get()
    }

    fn part(mut self, index: usize) -> Option<Reader> {
        std::iter::from_fn(|| self.0.section()).nth(index)
    }
}

wire! { Writer, Reader;
    enum Definition { 0 => Function { internal, stack, has_body }, 1 => Variable { sym, has_contents, size, is_string } }
}

impl Build {
    fn pack_key(&self, index: PackageIndex) -> Key {
        // All generated code depends on the layout of the runtime's types.
        let runtime = self.runtime.map(|runtime| self[runtime].keys().everything).unwrap_or_default();
        KeyHasher::new("pack").add(self[index].keys().interface).add(runtime).finish()
    }

    /// Opens a package's pack. Gives its facts, if it is known to be valid.
    pub(crate) fn load_pack(&'static self, index: PackageIndex) -> Option<Facts> {
        let bytes = self.cached(self.pack_key(index))?;
        self.timings.measure(Phase::ReadCache, || {
            let mut pack = Reader::open(bytes, &self.units)?;
            let mut facts = pack.section()?;
            self[index].records.get_or_init(|| pack);
            (facts.get::<Key>()? == self[index].keys().bodies).then(|| read_facts(facts))?
        })
    }

    /// Attaches the records of every pack to their units. A build with nothing to do never needs them.
    pub(crate) fn attach_packs(&self) {
        self.package_indices().for_each(|index| {
            let attach = || _ = self.timings.measure(Phase::ReadCache, || self.attach_pack(index));
            self[index].attached.call_once(attach);
        });
    }

    fn attach_pack(&self, index: PackageIndex) -> Option<()> {
        let mut pack = *self[index].records.get()?;
        let (mut records, holding) = (pack.section()?, self.premises.get()?);
        let premises: Vec<_> = pack.get::<Vec<Key>>()?.iter().map(|key| holding.get(key).copied()).collect();
        while !records.is_empty() {
            self.attach(index, records.section()?, &premises);
        }
        Some(())
    }

    fn attach(&self, home: PackageIndex, mut record: Reader, premises: &[Option<Premise>]) -> Option<()> {
        let own = (0..record.get::<u32>()?)
            .map(|_| *premises.get(record.get::<usize>()?)?)
            .collect::<Option<Premises>>()?;
        let unit = self.unit(record.get()?)?;
        unit.premises.get_or_init(|| own);
        unit.home.get_or_init(|| home);
        unit.stored.set(Stored(record)).ok()
    }

    pub(crate) fn save(&'static self) {
        let Some(store) = &self.options.cache else { return };
        let is_due = |index: PackageIndex| {
            self[index].is_dirty.load(Ordering::Relaxed) && self[index].facts.get().is_some()
        };
        if self.package_indices().any(is_due) {
            self.attach_packs();
        }
        let mut residents = vec![Vec::new(); self.packages.len()];
        for (index, unit) in self.units.0.iter() {
            if let Some(&home) = unit.home.get().filter(|&&home| is_due(home)) {
                residents[home.index()].push((Sym::item(index), unit));
            }
        }
        self.package_indices().zip(residents).filter(|&(index, _)| is_due(index)).for_each(
            |(index, units)| {
                self[index].is_dirty.store(false, Ordering::Relaxed);
                self.timings.measure(Phase::WriteCache, || {
                    store.put(self.pack_key(index), &self.pack(index, &units))
                });
            },
        );
        store.trim();
    }

    fn pack(&'static self, index: PackageIndex, units: &[(Sym, &Unit)]) -> Vec<u8> {
        let mut pack = Writer::new(&self.units);
        pack.section(|out| write_facts(self[index].facts(), out.put(&self[index].keys().bodies)));
        let (mut numbers, mut keys) = (HashMap::<Premise, usize>::default(), Vec::new());
        pack.section(|out| {
            let has_content = |unit: &Unit| {
                unit.blob.get().is_some() || unit.function.get().is_some() || unit.stored.get().is_some()
            };
            for &(sym, unit) in units.iter().filter(|(_, unit)| has_content(unit)) {
                let Some(premises) = unit.premises.get() else { continue };
                out.section(|out| {
                    out.put(&premises.len());
                    for &premise in premises {
                        out.put(numbers.entry(premise).or_insert_with(|| {
                            keys.push(self.premise_key(premise));
                            keys.len() - 1
                        }));
                    }
                    write_record(unit, self.analysis(unit), out.put(&sym));
                });
            }
        });
        pack.put(&keys);
        pack.finish()
    }
}

fn write_record(unit: &Unit, analysis: Option<Analysis>, out: &mut Writer) {
    let (function, stored) = (unit.function.get(), unit.stored.get().copied());
    write_part(out, function.and_then(|function| function.inlinable.get()), || stored?.inlinable());
    write_part(out, analysis.as_ref(), || stored?.analysis());
    let is_outdated = function.is_some_and(|function| function.is_outdated());
    let blob = unit.blob.get().and_then(|blob| blob.as_ref().ok());
    write_part(out, blob, || stored.filter(|_| !is_outdated)?.blob());
}

fn write_part<T: wire::Encode<Writer>>(
    out: &mut Writer,
    current: Option<&T>,
    stored: impl FnOnce() -> Option<T>,
) {
    out.section(|out| match current {
        Some(part) => part.encode(out),
        None => stored().iter().for_each(|part| part.encode(out)),
    });
}

fn write_facts(facts: &Facts, out: &mut Writer) {
    let lookups = facts.lookups.lock().unwrap_or_else(PoisonError::into_inner);
    let lookups: Vec<_> = lookups.iter().map(|(&name, &definition)| (name, definition)).collect();
    out.put(&facts.directory).put(&facts.c_imports).put(&facts.shared_imports).put(&facts.c_exports);
    out.put(&facts.assembly).put(&facts.linknames).put(&lookups).put(&facts.init_task.get().copied());
}

fn read_facts(mut input: Reader) -> Option<Facts> {
    Some(Facts {
        directory: input.get()?,
        c_imports: input.get()?,
        shared_imports: input.get()?,
        c_exports: input.get()?,
        assembly: input.get()?,
        linknames: input.get()?,
        lookups: input.get::<Vec<_>>()?.into_iter().collect::<HashMap<_, _>>().into(),
        init_task: input.get::<Option<Option<Sym>>>()?.map(Into::into).unwrap_or_default(),
        ..Facts::default()
    })
}
