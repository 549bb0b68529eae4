//! No files of this crate may import each other in a circle.
//!
//! A file depends on the modules that it declares, and on each file that a path in it leads to. A
//! path to a re-export leads to the file that has the item.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A module or an item, by its path from the crate's root.
type ItemPath = Vec<String>;

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut sources = Vec::new();
    read_sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), "", &mut sources);
    assert!(sources.iter().any(|(name, _)| name == "server/worker/batcher.rs"));
    assert_eq!(circle(&sources), None);
}

#[test]
fn each_way_to_import_can_close_a_circle() {
    let find = |a: &str| {
        let sources = [
            ("lib.rs", "mod a; mod b; pub use b::{B, c::C as Renamed};"),
            ("a.rs", a),
            ("b/mod.rs", "mod c; pub(crate) use c::B;"),
            ("b/c.rs", "use crate::a::A;"),
            ("a/child.rs", "impl super::A {}"),
        ];
        circle(&sources.map(|(name, text)| (name.into(), text.into())))
    };
    assert_eq!(find("/// [`crate::B`]\n pub(super) struct A; mod tests { use super::*; }"), None);
    for a in [
        "use super::b::c::B;",
        "use crate::{b::{self}};",
        "use crate::B;",
        "use crate::Renamed;",
        "use crate::b::*;",
        "fn f() { select! { x = crate::b::B::new() => {} } }",
        "mod tests { use super::super::B; }",
        "mod child;",
    ] {
        assert!(find(a).is_some_and(|circle| circle.contains("a.rs")), "{a}");
    }
}

fn read_sources(folder: &Path, prefix: &str, sources: &mut Vec<(String, String)>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().display());
        if entry.path().is_dir() {
            read_sources(&entry.path(), &format!("{name}/"), sources);
        } else if name.ends_with(".rs") {
            sources.push((name, fs::read_to_string(entry.path()).unwrap()));
        }
    }
}

/// The files of one circle, if there is any. `sources` has each file's name and text.
fn circle(sources: &[(String, String)]) -> Option<String> {
    let files: BTreeMap<_, _> =
        sources.iter().map(|(name, text)| SourceFile::parse(name, text)).collect();
    let mut imports: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for file in files.values() {
        let targets = file.paths.iter().filter_map(|path| resolve(&files, path));
        imports.insert(&file.name, targets.filter(|&target| target != file.name).collect());
    }
    // Drop the files that import none of the rest. Each that stays leads into a circle.
    loop {
        let rest: BTreeSet<_> = imports.keys().copied().collect();
        imports.values_mut().for_each(|targets| targets.retain(|target| rest.contains(target)));
        imports.retain(|_, targets| !targets.is_empty());
        if imports.len() == rest.len() {
            break;
        }
    }
    let mut trail = vec![*imports.keys().next()?];
    loop {
        let next = *imports[trail.last()?].first()?;
        if let Some(start) = trail.iter().position(|&file| file == next) {
            return Some(format!("{} -> {next}", trail[start..].join(" -> ")));
        }
        trail.push(next);
    }
}

/// The file that `path` leads to.
fn resolve<'a>(files: &'a BTreeMap<ItemPath, SourceFile>, path: &[String]) -> Option<&'a str> {
    let depth = (0..=path.len()).rfind(|&depth| files.contains_key(&path[..depth]))?;
    let file = &files[&path[..depth]];
    let is_source =
        |other: &&ItemPath| other.last() == path.get(depth) && other[..] != path[..=depth];
    match path.get(depth).and_then(|_| file.uses.iter().find(is_source)) {
        Some(source) => resolve(files, source),
        None => Some(&file.name),
    }
}

#[derive(Default)]
struct SourceFile {
    name: String,
    children: Vec<String>,
    /// Each path in it that stays in the crate.
    paths: Vec<ItemPath>,
    /// Those of them in its top-level `use` items.
    uses: Vec<ItemPath>,
}

impl SourceFile {
    fn parse(name: &str, text: &str) -> (ItemPath, Self) {
        let parts = name.trim_end_matches(".rs").split('/');
        let module: ItemPath =
            parts.filter(|part| !["lib", "mod"].contains(part)).map(String::from).collect();
        let mut file = Self { name: name.into(), ..Self::default() };
        file.scan(text.parse().unwrap(), &module, true);
        (module, file)
    }

    /// It reads tokens and not syntax, so that it also sees into macros.
    fn scan(&mut self, tokens: TokenStream, module: &[String], is_top: bool) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let mut rest = &tokens[..];
        let mut is_use = false;
        while let [first, after @ ..] = rest {
            rest = match (first, after) {
                (TokenTree::Ident(word), [TokenTree::Ident(name), body, after @ ..])
                    if word == "mod" =>
                {
                    let child = [module, &[name.to_string()]].concat();
                    if let TokenTree::Group(body) = body {
                        self.scan(body.stream(), &child, false);
                    } else {
                        self.children.push(name.to_string());
                        self.paths.push(child);
                    }
                    after
                }
                (TokenTree::Ident(word), [TokenTree::Group(scope), after @ ..])
                    if word == "pub" && scope.delimiter() == Delimiter::Parenthesis =>
                {
                    after
                }
                (TokenTree::Ident(word), _) if word == "use" => {
                    is_use = is_top;
                    after
                }
                (TokenTree::Group(group), _) if !is_use => {
                    self.scan(group.stream(), module, false);
                    after
                }
                _ => {
                    let (paths, after) = read_paths(rest);
                    let paths: Vec<_> =
                        paths.iter().filter_map(|path| self.absolute(module, path)).collect();
                    if std::mem::take(&mut is_use) {
                        self.uses.extend(paths.clone());
                    }
                    self.paths.extend(paths);
                    after
                }
            };
        }
    }

    /// `None` for a lone word, and for a path into another crate.
    fn absolute(&self, module: &[String], path: &[String]) -> Option<ItemPath> {
        let [first, _, ..] = path else { return None };
        if !["crate", "super", "self"].contains(&&first[..]) && !self.children.contains(first) {
            return None;
        }
        let mut absolute = module.to_vec();
        for part in path {
            match &part[..] {
                "crate" => absolute.clear(),
                "super" => drop(absolute.pop()),
                "self" => {}
                _ => absolute.push(part.clone()),
            }
        }
        Some(absolute)
    }
}

/// Reads `a::b` or `a::{b, c::d}` from the start of `tokens`, and returns the tokens after it.
fn read_paths(tokens: &[TokenTree]) -> (Vec<ItemPath>, &[TokenTree]) {
    let is = |token: &TokenTree, mark| matches!(token, TokenTree::Punct(p) if p.as_char() == mark);
    match tokens {
        [TokenTree::Ident(word), one, two, after @ ..] if is(one, ':') && is(two, ':') => {
            let (mut paths, after) = read_paths(after);
            paths.iter_mut().for_each(|path| path.insert(0, word.to_string()));
            (paths, after)
        }
        [TokenTree::Group(list), after @ ..] => {
            let list: Vec<_> = list.stream().into_iter().collect();
            let entries = list.split(|token| is(token, ','));
            (entries.flat_map(|entry| read_paths(entry).0).collect(), after)
        }
        [last, after @ ..] => (vec![vec![last.to_string()]], after),
        [] => (Vec::new(), tokens),
    }
}
