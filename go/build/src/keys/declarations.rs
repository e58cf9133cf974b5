//! What each exported name of a package depends on, so that importers depend only on the names that they use.
//!
//! The meaning of a name is fixed by the text of its declaration, by that of a type's methods, and by the
//! meanings of the names in that text. This is worked out from syntax alone, so it errs towards more:
//! every identifier that is spelled like a package-level name is taken to be that name.

use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};

use gust_base::{HashMap, Name, name};
use gust_cache::wire::Output;
use gust_cache::{Key, KeyHasher, wire};
use gust_syntax::{File, Node, NodeId};

use crate::components::for_each_component;

/// Stands for all of a package's names, which a dot import may use.
pub(super) const EVERY_NAME: u64 = 0;

/// A use of another package's name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Mention {
    /// The place among the package's imports.
    pub import: u32,
    pub name: u64,
}

/// Declarations that depend on each other.
struct Group {
    text: u64,
    /// Earlier groups.
    groups: Vec<u32>,
    mentions: Vec<u32>,
}

/// What the cache keeps of a package's source.
pub(super) struct Declarations {
    /// The hash of all that is outside function bodies.
    pub text: Key,
    /// Those outside function bodies come first.
    pub mentions: Vec<Mention>,
    pub mentions_outside_bodies: usize,
    groups: Vec<Group>,
    /// The group of each exported name, sorted by the hash of the name.
    exports: Vec<(u64, u32)>,
}

pub(super) struct Writer(pub Vec<u8>);
pub(super) struct Reader(pub &'static [u8]);

impl Output for Writer {
    fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }
}

impl wire::Input for Reader {
    fn remaining(&mut self) -> &mut &'static [u8] {
        &mut self.0
    }
}

wire! { Writer, Reader;
    struct Mention { import, name }
    struct Group { text, groups, mentions }
    struct Declarations { text, mentions, mentions_outside_bodies, groups, exports }
}

pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Declarations {
    /// `import` gives the place and the package name of an import path.
    pub fn new(trees: &[&File], import: &dyn Fn(Name) -> Option<(u32, Name)>) -> Self {
        let mut scan = Scan::default();
        let imports: Vec<_> = trees.iter().map(|tree| imported_names(tree, import)).collect();
        trees.iter().for_each(|tree| scan.declare(tree));
        let mut text = KeyHasher::new("declarations");
        let mut entity = 0;
        for (tree, imports) in trees.iter().zip(&imports) {
            for index in 0..tree.decls.len() {
                scan.describe(entity, tree, index, imports);
                text.add(scan.entities[entity].text.to_le_bytes());
                entity += 1;
            }
        }
        let mentions_outside_bodies = scan.mentions.len();
        for (tree, imports) in trees.iter().zip(&imports) {
            let bodies = tree.decls.iter().filter(|decl| matches!(tree[decl.node], Node::Func { .. }));
            bodies
                .flat_map(|decl| decl.nodes.ids())
                .for_each(|id| _ = scan.qualified_name(tree, id, imports));
        }
        // A linkname may stand anywhere, and changes how importers refer to what it names.
        let linknames = trees.iter().flat_map(|tree| &tree.linknames);
        let shared = digest(
            linknames.map(|it| (it.local.as_bytes(), it.remote.map(Name::as_bytes))).collect::<Vec<_>>(),
        );
        let (groups, exports) = scan.condense(shared);
        let text = text.add(shared.to_le_bytes()).finish();
        Self { text, mentions: scan.mentions, mentions_outside_bodies, groups, exports }
    }

    /// The hash of the meaning of each group, given that of each mention.
    pub fn meanings(&self, setting: u64, mentions: &[u64]) -> Vec<u64> {
        let mut meanings: Vec<u64> = Vec::with_capacity(self.groups.len());
        for group in &self.groups {
            let mut hasher = DefaultHasher::new();
            (setting, group.text).hash(&mut hasher);
            group.groups.iter().for_each(|&earlier| hasher.write_u64(meanings[earlier as usize]));
            group.mentions.iter().for_each(|&mention| hasher.write_u64(mentions[mention as usize]));
            meanings.push(hasher.finish());
        }
        meanings
    }

    /// The group of the exported name with this hash.
    pub fn group_of(&self, name: u64) -> Option<usize> {
        let position = self.exports.binary_search_by_key(&name, |&(name, _)| name).ok()?;
        Some(self.exports[position].1 as usize)
    }
}

/// The name by which a file knows each import, and the import's place.
fn imported_names(tree: &File, import: &dyn Fn(Name) -> Option<(u32, Name)>) -> Vec<(Name, u32)> {
    let named = |spec: &gust_syntax::Import| {
        import(spec.path).map(|(place, name)| (spec.name.unwrap_or(name), place))
    };
    tree.imports.iter().filter_map(named).collect()
}

/// One top-level declaration.
#[derive(Default)]
struct Entity {
    text: u64,
    uses: Vec<u32>,
    mentions: Vec<u32>,
    is_alias: bool,
}

#[derive(Default)]
struct Scan {
    entities: Vec<Entity>,
    scope: HashMap<Name, u32>,
    /// Methods that are declared through an alias. Finding their type would take the checker.
    loose_methods: Vec<u32>,
    mentions: Vec<Mention>,
    mention_numbers: HashMap<(u32, Option<Name>), u32>,
}

impl Scan {
    fn declare(&mut self, tree: &File) {
        for decl in &tree.decls {
            let (names, is_alias) = match &tree[decl.node] {
                Node::Const { names, .. } | Node::Var { names, .. } => (&tree[*names], false),
                Node::TypeDecl { name, alias, .. } => (std::slice::from_ref(name), *alias),
                Node::Func { recv: None, name, .. } => (std::slice::from_ref(name), false),
                _ => (&[][..], false),
            };
            let declared = names.iter().map(|&name| tree.name(name)).filter(|&name| name != name!("_"));
            self.scope.extend(declared.map(|name| (name, self.entities.len() as u32)));
            self.entities.push(Entity { is_alias, ..Entity::default() });
        }
    }

    fn describe(&mut self, entity: usize, tree: &File, index: usize, imports: &[(Name, u32)]) {
        let decl = &tree.decls[index];
        let (mut text, mut last, mut details) = (declaration_text(tree, index), decl.node, 0);
        match tree[decl.node] {
            Node::Const { iota, inherited, .. } => {
                details = iota;
                self.entities[entity].uses.extend(inherited.then(|| entity as u32 - 1));
            }
            Node::Func { recv, ty, body, pragmas, .. } => {
                details = pragmas.bits().into();
                recv.into_iter()
                    .for_each(|receiver| self.attach_method(entity as u32, tree, decl.nodes.ids(), receiver));
                if let Some(body) = body.filter(|_| !gust_meta::init::may_be_evaluated(tree, decl.node)) {
                    (text, last) = (&text[..=(tree.offset(body) - tree.offset(decl.node)) as usize], ty);
                }
            }
            _ => {}
        }
        let is_embedded = !tree.embed_patterns(decl.node).is_empty();
        let kind = std::mem::discriminant(&tree[decl.node]);
        self.entities[entity].text = digest((kind, details, is_embedded, tree.go_minor_version, text));
        for id in decl.nodes.ids().take_while(|id| id.index() <= last.index()) {
            let used = tree.as_ident(id).and_then(|name| self.scope.get(&name)).copied();
            let mention = self.qualified_name(tree, id, imports);
            self.entities[entity].uses.extend(used);
            self.entities[entity].mentions.extend(mention);
        }
        for &(_, import) in imports.iter().filter(|&&(name, _)| name == name!(".")) {
            let mention = self.mention(import, None);
            self.entities[entity].mentions.push(mention);
        }
    }

    /// Makes a method part of each type that its receiver names.
    fn attach_method(
        &mut self,
        method: u32,
        tree: &File,
        nodes: impl Iterator<Item = NodeId>,
        receiver: NodeId,
    ) {
        let names = nodes.take_while(|id| id.index() <= receiver.index()).filter_map(|id| tree.as_ident(id));
        for &owner in names.filter_map(|name| self.scope.get(&name)) {
            let owner = &mut self.entities[owner as usize];
            if owner.is_alias { &mut self.loose_methods } else { &mut owner.uses }.push(method);
        }
    }

    #[inline]
    fn qualified_name(&mut self, tree: &File, id: NodeId, imports: &[(Name, u32)]) -> Option<u32> {
        let Node::Selector { x, sel } = tree[id] else { return None };
        let qualifier = tree.as_ident(x)?;
        let &(_, import) = imports.iter().find(|&&(name, _)| name == qualifier)?;
        Some(self.mention(import, Some(tree.name(sel))))
    }

    fn mention(&mut self, import: u32, name: Option<Name>) -> u32 {
        *self.mention_numbers.entry((import, name)).or_insert_with(|| {
            self.mentions
                .push(Mention { import, name: name.map_or(EVERY_NAME, |name| digest(name.as_bytes())) });
            self.mentions.len() as u32 - 1
        })
    }

    /// The groups that exported names reach, each after those that it uses, and the group of each name.
    fn condense(&mut self, shared: u64) -> (Vec<Group>, Vec<(u64, u32)>) {
        let mut exported: Vec<_> = self
            .scope
            .iter()
            .filter(|(name, _)| gust_types::is_exported(**name))
            .map(|(name, &entity)| (entity, digest(name.as_bytes())))
            .collect();
        exported.sort_unstable();
        for &(entity, _) in &exported {
            self.entities[entity as usize].uses.extend_from_slice(&self.loose_methods);
        }
        let group_of = vec![Cell::new(None); self.entities.len()];
        let mut groups = Vec::new();
        let roots = exported.iter().map(|&(entity, _)| entity);
        let uses = |entity: u32| &self.entities[entity as usize].uses[..];
        for_each_component(
            roots,
            uses,
            |entity| group_of[entity as usize].get().is_some(),
            |component| {
                let mut members = component.members.to_vec();
                members.sort_unstable();
                let entities = || members.iter().map(|&member| &self.entities[member as usize]);
                let used = entities()
                    .flat_map(|entity| &entity.uses)
                    .filter_map(|&used| group_of[used as usize].get());
                groups.push(Group {
                    text: entities().fold(shared, |text, entity| digest((text, entity.text))),
                    groups: crate::without_repeats(used.collect()),
                    mentions: crate::without_repeats(
                        entities().flat_map(|entity| &entity.mentions).copied().collect(),
                    ),
                });
                members
                    .iter()
                    .for_each(|&member| group_of[member as usize].set(Some(groups.len() as u32 - 1)));
            },
        );
        let mut exports: Vec<_> = exported
            .iter()
            .filter_map(|&(entity, name)| Some((name, group_of[entity as usize].get()?)))
            .collect();
        exports.sort_unstable();
        (groups, exports)
    }
}

/// From the first name of a declaration to its end. Some of what leads up to the next may remain, which
/// can only make a harmless edit count.
fn declaration_text(tree: &File, index: usize) -> &'static [u8] {
    let source = &tree.id.source().text;
    let end = tree.decls.get(index + 1).map_or(source.len(), |next| tree.offset(next.node) as usize);
    let mut text = &source[tree.offset(tree.decls[index].node) as usize..end];
    while let Some(newline) = text.iter().rposition(|&byte| byte == b'\n') {
        let line = text[newline..].trim_ascii();
        let is_comment = line.starts_with(b"//") && !line.contains(&b'`') && !line.contains(&b'*');
        if !is_comment && !matches!(line, b"" | b"func" | b"type" | b"var" | b"const") {
            break;
        }
        text = &text[..newline];
    }
    text
}
