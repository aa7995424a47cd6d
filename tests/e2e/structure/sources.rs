//! The product's source files, and which of them each one imports. Comments and unit tests do not count.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The segments of a Rust path. A module's own starts with its crate's folder, like `core/src`.
type Segments = Vec<String>;

#[derive(Default)]
pub struct Source {
    /// From the workspace's root.
    pub file: String,
    /// Its identifiers and literals.
    pub words: BTreeSet<String>,
    /// The paths that it names, without those that it only passes on by `pub use`.
    paths: Vec<Segments>,
    /// What each name that it has from a `use` stands for.
    bindings: BTreeMap<String, Segments>,
}

#[derive(Clone, Copy, PartialEq)]
enum Statement {
    Code,
    Import,
    Export,
}

impl Source {
    fn read(&mut self, code: TokenStream, prefix: &[String], within: Statement) {
        let mut tokens = code.into_iter().peekable();
        let (mut statement, mut path, mut is_public) = (within, prefix.to_vec(), false);
        while let Some(token) = tokens.next() {
            match token {
                TokenTree::Punct(mark) if mark.as_char() == '#' => {
                    tokens.next_if(|token| is(token, "!"));
                    let attribute = tokens.peek().map(ToString::to_string).unwrap_or_default();
                    if attribute.starts_with("[doc") {
                        tokens.next();
                    } else if attribute.replace(' ', "") == "[cfg(test)]" {
                        tokens.find(|token| is(token, ";") || is_block(token));
                    }
                }
                TokenTree::Punct(mark) if mark.as_char() == ';' => {
                    (statement, is_public) = (within, false);
                }
                TokenTree::Ident(word) if word == "pub" => is_public = true,
                TokenTree::Ident(word) if word == "use" && is_public => {
                    statement = Statement::Export;
                }
                TokenTree::Ident(word) if word == "use" => statement = Statement::Import,
                TokenTree::Ident(word) => {
                    self.words.insert(word.to_string());
                    if word != "self" || path.is_empty() {
                        path.push(word.to_string());
                    }
                    if tokens.next_if(|token| is(token, ":")).is_some()
                        && tokens.next_if(|token| is(token, ":")).is_some()
                    {
                        continue;
                    }
                    let alias = tokens
                        .next_if(|token| statement != Statement::Code && is(token, "as"))
                        .and_then(|_| tokens.next());
                    let name = alias.map_or(path[path.len() - 1].clone(), |name| name.to_string());
                    self.note(std::mem::take(&mut path), name, statement);
                }
                TokenTree::Group(group) if statement != Statement::Code => {
                    self.read(group.stream(), &path, statement);
                }
                TokenTree::Group(group) => {
                    is_public &= group.delimiter() != Delimiter::Brace;
                    self.read(group.stream(), &[], Statement::Code);
                }
                TokenTree::Literal(text) => drop(self.words.insert(text.to_string())),
                TokenTree::Punct(_) if path.len() > prefix.len() => {
                    path.push("*".into());
                    self.note(std::mem::take(&mut path), "*".into(), statement);
                }
                TokenTree::Punct(_) => {}
            }
            path = prefix.to_vec();
        }
    }

    fn note(&mut self, path: Segments, name: String, statement: Statement) {
        // What a glob passes on cannot be traced, so its module counts as importing all of it.
        let is_import = statement != Statement::Export || name == "*";
        if statement != Statement::Code {
            self.bindings.insert(name, path.clone());
        }
        if is_import && path.len() > 1 {
            self.paths.push(path);
        }
    }
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

fn is_block(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

#[derive(Default)]
pub struct Sources(BTreeMap<Segments, Source>);

impl Sources {
    pub fn of_the_workspace() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut sources = Self::default();
        let mut pending = ["core/src", "adapters/src", "commands/src", "src"]
            .map(|folder| root.join(folder))
            .to_vec();
        while let Some(path) = pending.pop() {
            let file = path.strip_prefix(root).unwrap().to_str().unwrap();
            if path.is_dir() {
                pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            } else if file.ends_with(".rs") {
                sources.add(file, &fs::read_to_string(&path).unwrap());
            }
        }
        sources
    }

    pub fn add(&mut self, file: &str, code: &str) {
        let (package, rest) = file.trim_end_matches(".rs").split_once("src/").unwrap();
        let inner = rest
            .split('/')
            .filter(|&name| name != "mod" && name != "lib");
        let module = [format!("{package}src")].into_iter();
        let mut source = Source {
            file: file.into(),
            ..Source::default()
        };
        source.read(code.parse().unwrap(), &[], Statement::Code);
        self.0
            .insert(module.chain(inner.map(Into::into)).collect(), source);
    }

    pub fn all(&self) -> impl Iterator<Item = &Source> {
        self.0.values()
    }

    /// Each module with each other one that defines something that it names.
    pub fn imports(&self) -> BTreeSet<(Segments, Segments)> {
        let named = self.0.iter().flat_map(|(module, source)| {
            let homes = source.paths.iter().flat_map(|path| self.home(module, path));
            homes.map(|home| (module.clone(), home))
        });
        named.filter(|(from, to)| from != to).collect()
    }

    /// The module that defines what `from` calls `path`, through any re-exports. `None` if it is another crate's.
    fn home(&self, from: &[String], path: &[String]) -> Option<Segments> {
        let mut module = from.to_vec();
        for (index, name) in path.iter().enumerate() {
            let child = [&module[..], &path[index..=index]].concat();
            match name.as_str() {
                "crate" => module.truncate(1),
                "super" => drop(module.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => module = child,
                _ => {
                    return match self.0.get(&module)?.bindings.get(name) {
                        Some(bound) if bound[0] != *name => {
                            self.home(&module, &[bound, &path[index + 1..]].concat())
                        }
                        _ => (index > 0).then_some(module),
                    };
                }
            }
        }
        Some(module)
    }
}
