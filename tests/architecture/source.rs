//! Reads the product's source, and finds which files each file imports.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Item, UseTree, Visibility};

/// A path such as `core::lane::state`, as its names.
pub type ModulePath = Vec<String>;

/// One file, without its tests.
#[derive(Default)]
pub struct File {
    /// From `src/`, such as `core/lane/state.rs`.
    pub name: String,
    /// The text without comments, for a search.
    pub code: String,
    defined: BTreeSet<String>,
    /// What each `use` binds, by the name that it gets here.
    bound: BTreeMap<String, ModulePath>,
    globs: Vec<ModulePath>,
    /// The paths that the code names, and those of private `use` lines.
    mentioned: Vec<ModulePath>,
    reexported: Vec<ModulePath>,
}

pub struct Source {
    pub files: BTreeMap<ModulePath, File>,
}

impl Source {
    /// Follows the `mod` lines from `src/main.rs`. Cargo runs a test in its package's folder.
    pub fn read() -> Self {
        let mut source = Self { files: BTreeMap::new() };
        source.read_module(Vec::new());
        source
    }

    fn read_module(&mut self, module: ModulePath) {
        let stem = if module.is_empty() { "main".into() } else { module.join("/") };
        let is_plain = Path::new(&format!("src/{stem}.rs")).exists();
        let name = match stem.strip_suffix("/system") {
            // This module's file is named after the system.
            Some(platform) => format!("{platform}/{}.rs", std::env::consts::OS),
            None if is_plain => format!("{stem}.rs"),
            None => format!("{stem}/mod.rs"),
        };
        let text = fs::read_to_string(format!("src/{name}")).unwrap();
        let before_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines: Vec<_> = before_tests.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        let mut file = File { name, code: lines.join("\n"), ..File::default() };

        for item in syn::parse_file(&text).unwrap().items {
            let tokens = item.to_token_stream();
            if is_only_for_tests(tokens.clone()) {
                continue;
            }
            match &item {
                Item::Mod(child) if child.content.is_none() => {
                    self.read_module([module.as_slice(), &[child.ident.to_string()]].concat());
                }
                Item::Use(line) => file.add_use(&line.tree, Vec::new(), !matches!(line.vis, Visibility::Inherited)),
                _ => {
                    file.defined.extend(names_defined_by(&item));
                    collect_paths(tokens, &mut file.mentioned);
                }
            }
        }
        self.files.insert(module, file);
    }

    /// The files that define what this one uses. A re-export is followed to the definition.
    pub fn imports(&self, module: &ModulePath) -> BTreeSet<ModulePath> {
        self.definers(module, &self.files[module].mentioned)
    }

    /// The files that define what this one re-exports.
    pub fn reexports(&self, module: &ModulePath) -> BTreeSet<ModulePath> {
        self.definers(module, &self.files[module].reexported)
    }

    fn definers(&self, module: &ModulePath, paths: &[ModulePath]) -> BTreeSet<ModulePath> {
        let found = paths.iter().filter_map(|path| self.resolve(module, path, 0));
        found.filter(|definer| definer != module).collect()
    }

    /// The file that defines the item which `path` names in `module`. A library's item has none.
    fn resolve(&self, module: &ModulePath, path: &[String], depth: usize) -> Option<ModulePath> {
        /// Globs may lead in a circle.
        const DEEPEST: usize = 12;

        let (first, rest) = path.split_first()?;
        let file = &self.files[module];
        let child = [module.as_slice(), std::slice::from_ref(first)].concat();
        let follow = |from: &ModulePath, path: &[String]| self.resolve(from, path, depth + 1);
        match first.as_str() {
            _ if depth > DEEPEST => None,
            "crate" => self.resolve(&Vec::new(), rest, depth),
            "super" => self.resolve(&module[..module.len() - 1].to_vec(), rest, depth),
            "self" => self.resolve(module, rest, depth),
            _ if !rest.is_empty() && self.files.contains_key(&child) => self.resolve(&child, rest, depth),
            _ if file.defined.contains(first) => Some(module.clone()),
            _ if file.bound.contains_key(first) => follow(module, &[&file.bound[first], rest].concat()),
            _ => {
                let others = file.globs.iter().filter(|glob| glob[0] != *first && self.is_within_crate(module, glob));
                others.into_iter().find_map(|glob| follow(module, &[glob, path].concat()))
            }
        }
    }

    /// Whether a glob opens a module of this crate, and not an enum or a library.
    fn is_within_crate(&self, module: &ModulePath, glob: &[String]) -> bool {
        let is_local = matches!(glob[0].as_str(), "crate" | "super")
            || self.files.contains_key(&[module.as_slice(), &glob[..1]].concat());
        is_local && glob.last().unwrap().starts_with(char::is_lowercase)
    }
}

impl File {
    fn add_use(&mut self, tree: &UseTree, mut path: ModulePath, is_reexport: bool) {
        let (original, name) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(&step.tree, path, is_reexport);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(tree, path.clone(), is_reexport));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(leaf) => (leaf.ident.to_string(), leaf.ident.to_string()),
            UseTree::Rename(leaf) => (leaf.ident.to_string(), leaf.rename.to_string()),
        };
        if original != "self" {
            path.push(original);
        }
        let name = if name == "self" { path.last().unwrap().clone() } else { name };
        if path[0] != name {
            self.bound.insert(name, path.clone());
        }
        if is_reexport { &mut self.reexported } else { &mut self.mentioned }.push(path);
    }

    /// The modules that its `use PATH::*` lines open.
    pub fn globs(&self) -> &[ModulePath] {
        &self.globs
    }
}

fn is_only_for_tests(tokens: TokenStream) -> bool {
    let is_attribute = |token: &TokenTree| matches!(token, TokenTree::Punct(_) | TokenTree::Group(_));
    tokens.into_iter().take_while(is_attribute).any(|token| token.to_string().replace(' ', "") == "[cfg(test)]")
}

fn names_defined_by(item: &Item) -> Vec<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Mod(item) => &item.ident,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        Item::Macro(syn::ItemMacro { ident: Some(name), .. }) => name,
        // A macro that is called among the items defines the first type that it is given.
        Item::Macro(call) => {
            let words = call.mac.tokens.clone().into_iter().map(|token| token.to_string());
            return words.filter(|word| word.starts_with(char::is_uppercase)).take(1).collect();
        }
        _ => return Vec::new(),
    };
    vec![name.to_string()]
}

/// Finds each path, and each lone name that is a type, a constant or a call. Fields and variables are passed over.
fn collect_paths(tokens: TokenStream, paths: &mut Vec<ModulePath>) {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let is = |at: usize, mark: char| matches!(tokens.get(at), Some(TokenTree::Punct(punct)) if punct.as_char() == mark);
    let mut at = 0;
    while let Some(token) = tokens.get(at) {
        let is_member =
            at > 0 && (is(at - 1, '.') || matches!(&tokens[at - 1], TokenTree::Ident(word) if word == "fn"));
        at += 1;
        match token {
            TokenTree::Group(group) => collect_paths(group.stream(), paths),
            TokenTree::Ident(first) if !is_member => {
                let mut path = vec![first.to_string()];
                while let (true, Some(TokenTree::Ident(next))) = (is(at, ':') && is(at + 1, ':'), tokens.get(at + 2)) {
                    path.push(next.to_string());
                    at += 3;
                }
                let is_called = is(at, '!')
                    || matches!(tokens.get(at), Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Parenthesis);
                if path.len() > 1 || is_called || path[0].starts_with(char::is_uppercase) {
                    paths.push(path);
                }
            }
            _ => {}
        }
    }
}
