//! The built-in Fluent files, and the check of anyone else's against them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use fluent_bundle::{FluentArgs, FluentResource};
use fluent_syntax::ast::{Entry, Expression, InlineExpression, Pattern, PatternElement};
use fluent_syntax::{parser, serializer};

pub(crate) type Bundle = fluent_bundle::concurrent::FluentBundle<FluentResource>;

/// One language's words, parsed when they are first needed.
pub(crate) struct Catalogue {
    pub tag: &'static str,
    source: &'static str,
    bundle: OnceLock<Bundle>,
}

macro_rules! catalogue {
    ($tag:literal) => {
        catalogue!($tag:
            "agents"
            "platforms"
            "common"
            "chat" "jobs" "notices"
            "questions"
            "run"
        )
    };
    ($tag:literal: $($file:literal)+) => {
        Catalogue {
            tag: $tag,
            source: concat!($(include_str!(concat!("../../words/", $tag, "/", $file, ".ftl")), "\n"),+),
            bundle: OnceLock::new(),
        }
    };
}

pub(crate) static ENGLISH: Catalogue = catalogue!("en");

static POLISH: Catalogue = catalogue!("pl");

pub(crate) static ALL: [&Catalogue; 2] = [&ENGLISH, &POLISH];

impl Catalogue {
    pub fn format(&self, key: &str, arguments: &FluentArgs<'_>) -> Option<String> {
        format(self.bundle(), key, arguments)
    }

    /// Whether it has the message `key`, and `names`, in order, are exactly that message's arguments.
    pub fn takes<'a>(&self, key: &str, names: impl Iterator<Item = &'a str>) -> bool {
        let pattern = self.bundle().get_message(key).and_then(|it| it.value());
        pattern.is_some_and(|pattern| names.eq(arguments(pattern)))
    }

    fn bundle(&self) -> &Bundle {
        self.bundle
            .get_or_init(|| self.bundle_of(self.source.into()))
    }

    /// The sound messages of `source` with this language's plural rules, and what is wrong with the others.
    pub fn overridden_by(&self, source: &str) -> (Bundle, Vec<String>) {
        let (mut resource, errors) =
            parser::parse_runtime(source).map_or_else(|both| both, |all| (all, Vec::new()));
        let mut faults = Vec::from_iter(errors.iter().map(|error| {
            let start = error.slice.as_ref().unwrap_or(&error.pos).start;
            let line = source
                .bytes()
                .take(start)
                .filter(|&byte| byte == b'\n')
                .count()
                + 1;
            format!("line {line} is not Fluent: {}", error.kind)
        }));
        let english = messages(ENGLISH.source);
        resource.body.retain(|entry| {
            let Entry::Message(message) = entry else {
                return true;
            };
            let fault = fault_in(message.value.as_ref(), english.get(message.id.name));
            faults.extend(
                fault
                    .iter()
                    .map(|fault| format!("{} {fault}", message.id.name)),
            );
            fault.is_none()
        });
        (self.bundle_of(serializer::serialize(&resource)), faults)
    }

    fn bundle_of(&self, source: String) -> Bundle {
        let mut bundle = Bundle::new_concurrent(self.tag.parse().into_iter().collect());
        // Marks of direction would be copied along with ids and commands.
        bundle.set_use_isolating(false);
        bundle.add_resource_overriding(
            FluentResource::try_new(source).unwrap_or_else(|(sound, _)| sound),
        );
        bundle
    }
}

/// `None` if the bundle lacks the message, or the message lacks an argument.
pub(crate) fn format(bundle: &Bundle, key: &str, arguments: &FluentArgs<'_>) -> Option<String> {
    let (pattern, mut faults) = (bundle.get_message(key)?.value()?, Vec::new());
    let said = bundle.format_pattern(pattern, Some(arguments), &mut faults);
    faults.is_empty().then(|| said.into_owned())
}

/// The messages of a Fluent file, by key.
fn messages(source: &str) -> BTreeMap<&str, Pattern<&str>> {
    let resource = parser::parse_runtime(source).unwrap_or_else(|(sound, _)| sound);
    let message = |entry| match entry {
        Entry::Message(message) => Some((message.id.name, message.value?)),
        _ => None,
    };
    resource.body.into_iter().filter_map(message).collect()
}

/// A message takes exactly the arguments of the English one, so that it neither drops a fact nor waits for one.
fn fault_in(own: Option<&Pattern<&str>>, english: Option<&Pattern<&str>>) -> Option<String> {
    let Some(given) = english.map(arguments) else {
        return Some("is not a message that taskbell has".into());
    };
    let used = own.map(arguments).unwrap_or_default();
    let unknown = used
        .difference(&given)
        .map(|name| format!("has no argument ${name}"));
    let missing = given
        .difference(&used)
        .map(|name| format!("leaves out the argument ${name}"));
    unknown.chain(missing).next()
}

fn arguments<'a>(pattern: &Pattern<&'a str>) -> BTreeSet<&'a str> {
    let mut names = BTreeSet::new();
    for element in &pattern.elements {
        let PatternElement::Placeable { expression } = element else {
            continue;
        };
        let (Expression::Inline(value)
        | Expression::Select {
            selector: value, ..
        }) = expression;
        if let InlineExpression::VariableReference { id } = value {
            names.insert(id.name);
        }
        if let Expression::Select { variants, .. } = expression {
            names.extend(
                variants
                    .iter()
                    .flat_map(|variant| arguments(&variant.value)),
            );
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_language_has_every_message_once_and_with_its_arguments() {
        let english = messages(ENGLISH.source);
        for language in ALL {
            let own = messages(language.source);
            assert_eq!(language.overridden_by(language.source).1, [""; 0]);
            let lacking = english.keys().filter(|key| !own.contains_key(*key));
            assert_eq!(Vec::from_iter(lacking), [&""; 0], "{}", language.tag);
            let entries = parser::parse_runtime(language.source).unwrap().body;
            assert_eq!(entries.len(), own.len(), "a key is repeated");
        }
    }
}
